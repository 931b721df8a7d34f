"""The two forms of DERM that its studies compare."""

from experiments.study import Study

FORMS = {"default": {}, "published": {"dropout": 0, "jitter": 0, "loss_floor": 0}}


def forms(study: Study) -> dict[str, dict]:
    """Each form's settings; a quick run trains briefly."""
    return {name: form | ({"epochs": 5} if study.quick else {}) for name, form in FORMS.items()}
