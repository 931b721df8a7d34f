"""What a detector hands to fitting."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.encoders.encoder import Encoder
from mvad_jax.data.encoders.inputs import fit_encoder
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.fitted import Choice, Fitted
from mvad_jax.methods.template import Trained, TrainingData
from mvad_jax.training import Training


class Inputs(NamedTuple):
    """What `fit` was given: a "table", "views", "images" or "photographs", and what is known."""

    kind: str = "table"
    labelled: int = 0
    """How many rows have a label."""
    conditioned: bool = False


def tail_threshold(fitted: Fitted) -> float:
    """The automatic threshold for scores that have no scale of their own."""
    return thresholds.automatic_cut(fitted.typical_scores, fitted.rows)


class Plan(NamedTuple):
    """A method's fit function with its settings, and what that method needs around it."""

    fit: Callable[[np.random.Generator, TrainingData, Any], Training[Trained] | Trained]
    """A generator of runs or, if it takes no gradient steps, a plain function."""
    settings: Any
    automatic_threshold: Callable[[Fitted], float] = tail_threshold
    encoder: Callable[[Any], Encoder] = fit_encoder
    """Fits the encoder to typed rows. The fits of a sweep share it if they name one function."""
    columns: Callable[[Any], Any] = lambda encoder: None
    """Gives `TrainingData.columns` from the fitted encoder."""
    most_rows: float = math.inf
    """The method trains on a sample of so many rows."""
    epochs_need_memory: bool = False
    """Whether epochs were asked for that cannot pass over an input too large to hold."""
    keeps_source: bool = False
    labels_are_verdicts: bool = False
    """Whether the method learns without the labels, which are then given as feedback."""
    choice: Choice | None = None
    rows_to_spare: float = math.inf
    """Of clean rows, all but so many are held out: the method learns from those too."""
    threshold_rows: float = math.inf
    """Where scoring is dear, a fit that needs no `decision_scores_` scores at most so many."""
