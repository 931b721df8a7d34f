"""How long the default's autoencoders train on a table that is short, wide and dense."""

import dataclasses
import math

import numpy as np

from mvad_jax.methods.derm import fit as derm

_STEP_CELLS = 2**17
_FEWEST_STEPS, _FEWEST_PASSES = 60, 20
_LEARNING_RATE, _DROPOUT = 4e-3, 0.2
_FEW_ROWS, _HIDDEN_FOR_FEW = 64, (32, 32)


def hurried(settings: derm.Settings, values: np.ndarray) -> derm.Settings:
    """Fewer and larger steps with less dropout, where each row has so much to teach.

    Only cells off their column's median count, since a sparse table is learnt slowly.
    """
    rows, features = values.shape
    varied = max(np.count_nonzero(values) / rows, 1)
    steps_in_a_pass = math.ceil(rows / settings.batch_size)
    steps = max(_STEP_CELLS / varied, _FEWEST_STEPS)
    passes = max(math.ceil(steps / steps_in_a_pass), _FEWEST_PASSES)
    if passes * steps_in_a_pass >= derm.usual_steps(features):
        return settings
    return dataclasses.replace(
        settings,
        hidden=_HIDDEN_FOR_FEW if rows <= _FEW_ROWS else settings.hidden,
        epochs=passes,
        batch_size=min(rows, settings.batch_size),
        learning_rate=_LEARNING_RATE,
        dropout=_DROPOUT,
    )
