"""Pseudo-labels: cuts matched to the labelled rows, and the rows on which members agree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Scalar

from mvad_jax.methods.refinement.cuts import match_above, match_below, otsu, summary_rows

ANOMALY, NORMAL, UNLABELLED = 1, 0, -1


class Groups(NamedTuple):
    """One value for each kind of row; None for a kind that the training data lacks."""

    anomalous: Any
    normal: Any
    unlabelled: Any

    @classmethod
    def split(cls, rows: Any, counts: "Groups") -> "Groups":
        """The groups of an array that holds them one after the other."""
        ends = np.cumsum(counts)
        return cls(
            *(rows[end - n : end] if n else None for n, end in zip(counts, ends, strict=True))
        )


LABELS = Groups(ANOMALY, NORMAL, UNLABELLED)


def partial_cuts(scores: Groups) -> Float[Array, " 2"]:
    """One member's lower and upper cut, by partial matching or, for a class unlabelled, Otsu."""
    scores = jax.tree.map(lambda group: group[summary_rows(len(group))], scores)

    def cut(match: Callable[..., Scalar], labelled: Array | None) -> Scalar:
        if labelled is None:
            return otsu(scores.unlabelled, jnp.ones(len(scores.unlabelled), bool))
        joined = jnp.concatenate([labelled, scores.unlabelled])
        is_labelled = np.arange(len(joined)) < len(labelled)
        return match(joined, is_labelled, ~is_labelled)

    return jnp.stack([cut(match_below, scores.normal), cut(match_above, scores.anomalous)])


def pseudo_label(
    scores: Float[Array, "members n"], cuts: Float[Array, "members 2"], most_anomalous: float = 1.0
) -> Int[Array, " n"]:
    """Label the rows on which all members agree. Where two cuts cross, neither claims a row.

    Only the top share `most_anomalous` of the rows can become anomalies. Known anomalies that look
    ordinary to the members would otherwise pull the upper cut down among the normal rows.
    """
    low, high = scores <= cuts[:, :1], scores >= cuts[:, 1:]
    overall = scores.mean(0)
    eligible = overall >= jnp.quantile(overall[summary_rows(len(overall))], 1 - most_anomalous)
    anomalous = (high & ~low).all(0) & (eligible | (most_anomalous >= 1))
    return jnp.where(anomalous, ANOMALY, jnp.where((low & ~high).all(0), NORMAL, UNLABELLED))


def vetoed(labels: Any, scores: Any, share: float) -> Any:
    """The labels that a second judge allows: anomalies in its top `share`, and normal rows below.

    A share of 0 vetoes nothing.

    >>> vetoed(np.array([1, 0, -1, 1, 0]), np.arange(5.0), share=0.4).tolist()
    [-1, 0, -1, 1, -1]
    """
    if not share:
        return labels
    cut = np.quantile(scores, 1 - share)
    return np.where(np.where(labels == ANOMALY, scores < cut, scores > cut), UNLABELLED, labels)
