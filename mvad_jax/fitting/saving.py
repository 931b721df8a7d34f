"""A detector as a model file, which holds the weights of a user's code and never the code."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from mvad_jax.data.notices import listed
from mvad_jax.fitting import model_file
from mvad_jax.fitting.fitted import Fitted

_SAME_SCORE = 1e-3


def write_detector(detector: Any, path: str | os.PathLike[str]) -> None:
    """Save a fitted detector."""
    settings = detector.get_params(deep=False) | {"devices": None}  # They are this machine's.
    own_code = [name for name, value in settings.items() if not model_file.can_hold(value)]
    # Such a setting is recorded by name; fitting again asks for the real thing.
    names = {name: _stand_in(name) for name in own_code}
    fitted = dataclasses.replace(detector.fitted_.without_own_rows(), all_scores=None, source=None)
    if fitted.choice:
        chosen = fitted.choice.detector
        shared = {name: names[name] for name in names.keys() & chosen.get_params().keys()}
        fitted = dataclasses.replace(
            fitted, choice=fitted.choice._replace(detector=chosen.copy(**shared))
        )
    contents = {"detector": type(detector)(**settings | names), "fitted": fitted}
    if not model_file.can_hold(fitted.trained.method):
        contents["probe"] = _probe_score(fitted)
    try:
        model_file.write(path, contents)
    except model_file.NotStorableError as error:
        culprit = f"the setting {listed(own_code)}" if own_code else type(detector).__name__
        raise ValueError(
            f"cannot save: scoring needs your own code, from {culprit}, and {error}"
        ) from None


def read_detector(
    path: str | os.PathLike[str], kind: type[Any], own_code: Mapping[str, Any]
) -> Any:
    """Open a saved detector, and give it back the settings that its file could not hold."""
    detector: Any
    match contents := model_file.read(path, own_code):
        case {"detector": detector, "fitted": Fitted() as fitted} if isinstance(detector, kind):
            settings = detector.get_params(deep=False)
        case _:
            raise ValueError(f"{path} does not hold a detector")
    for name in own_code:
        if not (isinstance(settings.get(name), str) and settings[name] == _stand_in(name)):
            raise ValueError(f"{path} was saved without a {name} of your own; leave {name}= out")
    if "probe" in contents:
        wrong = ValueError(f"the {listed(list(own_code))} given is not what {path} was fitted with")
        try:
            score = _probe_score(fitted)
        except Exception as error:  # The user's code may raise anything at weights not its own.
            raise wrong from error
        if not np.isclose(score, contents["probe"], _SAME_SCORE, _SAME_SCORE * fitted.scores.std()):
            raise wrong
    return detector.set_params(**own_code).attach(fitted)


def _stand_in(setting: str) -> str:
    return f"<your own {setting}>"


def _probe_score(fitted: Fitted) -> float:
    """The score of one made-up row. Other code of the same shapes would give another."""
    row = jax.tree.map(
        lambda zeros: np.linspace(0.1, 0.9, zeros.size, dtype=np.float32).reshape(zeros.shape),
        fitted.example,
    )
    return float(fitted.scorer.scores(row)[0])
