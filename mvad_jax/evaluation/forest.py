"""scikit-learn's IsolationForest, as the baseline, on any input that a detector takes."""

from typing import Any

import jax
import numpy as np
from sklearn.ensemble import IsolationForest

from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.inputs import Reader, fit_encoder
from mvad_jax.data.rows import open_rows
from mvad_jax.detectors.auto import AutoDetector
from mvad_jax.numerics.sampling import fixed_sample

_SAMPLE_ROWS = 100_000  # Each of its trees draws only 256.
_LARGEST = 1e30


def forest_results(like: AutoDetector, train: Any, data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Its scores and flags, with the columns, the seed and the threshold's rule of a detector."""
    rows = open_rows(
        train, Reader("IsolationForest", like.input_kinds, like.column_types, like.views)
    )
    most = min(_SAMPLE_ROWS, rows.stream.sample_rows if rows.stream else len(rows))
    sample = rows.take(fixed_sample(len(rows), most))
    encoder: Any = fit_encoder(sample)

    def features(source: Any) -> np.ndarray:
        parts = [x.reshape(len(source), -1) for x in jax.tree.leaves(encoder.encode(source))]
        if isinstance(source, TypedTable):  # The encoder would shorten the numbers' tails.
            numbers = source.numbers - encoder.scaling.centre
            parts[0][:, : numbers.shape[1]] = numbers.clip(-_LARGEST, _LARGEST)
        return np.nan_to_num(np.hstack(parts), copy=False)

    share = like.false_alarm_rate if like.contamination == 0 else like.contamination
    seed = like.random_state if isinstance(like.random_state, int) else None
    forest = IsolationForest(contamination=share, random_state=seed).fit(features(sample))
    read = rows.source if data is train else data
    scored = open_rows(read, encoder.read, encoder.file_shape)
    scores = -np.concatenate([*scored.map(lambda _, block: forest.score_samples(features(block)))])
    return scores, scores > -forest.offset_
