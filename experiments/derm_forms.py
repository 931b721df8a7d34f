"""The two forms of DERM that its studies compare."""

import mvad_jax as mv
from experiments.study import Study

FORMS = {"default": mv.DERM, "published": mv.DERM.published}


def forms(study: Study, epochs: int | None = None) -> dict[str, mv.DERM]:
    """Each form's detector; a quick run trains briefly."""
    return {name: build(epochs=5 if study.quick else epochs) for name, build in FORMS.items()}
