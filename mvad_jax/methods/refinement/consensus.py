"""Consensus refinement: drop the rows that an ensemble finds suspect, and repeat."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Key, Scalar

from mvad_jax.compiling import bounded_jit
from mvad_jax.methods.one_class.interface import OneClass, Rows
from mvad_jax.methods.refinement.cuts import Mask, otsu, sort_floats, summary_rows
from mvad_jax.methods.refinement.ensemble import fit_members, score_members
from mvad_jax.networks import noise
from mvad_jax.numerics.linear import exact_dot, root
from mvad_jax.numerics.spreads import quartile_spread

_MOST_FLAGGED = 0.4
_LEAST_KEPT_SHARE = 0.25
_LEAST_KEPT_ROWS = 8
_MOST_CAUTION = 10.0


@dataclasses.dataclass(frozen=True)
class Consensus:
    """How rows are judged. `Consensus.published()` is the rule of the SRR paper."""

    members: int = 5
    votes: int = 2
    """The number of members whose flags drop a row."""
    least_flagged: float = 0.22
    """The least share that a member flags when the anomaly share has to be estimated."""
    centre_vote: bool = True
    """Also drop the rows farthest from the mean: a cluster of anomalies can hide from members
    by stretching their covariances, but not from this."""
    caution: float = 0.02
    """A flag needs a score this many deviations above the median for each covariance entry per
    row. Where rows are that scarce, losing a normal one costs more than keeping a mild anomaly."""

    @classmethod
    def published(cls, members: int = 5) -> "Consensus":
        """Any one flag drops a row, and each member flags twice the anomaly share."""
        return cls(members, votes=1, least_flagged=0.0, centre_vote=False, caution=0.0)


class Round(NamedTuple):
    """The outcome of a round; from `refine`, of every round along a first axis."""

    kept: Bool[Array, "... n"]
    anomaly_share: Float[Array, "..."]
    flagged_share: Float[Array, "..."]


@functools.partial(bounded_jit, static_argnames=("classifier", "rule", "rounds"))
def refine(
    classifier: OneClass,
    key: Key[Array, ""],
    rows: Rows,
    *,
    rule: Consensus = Consensus(),
    rounds: int = 3,
    anomaly_share: float | None = None,
    valid: Mask | None = None,
    trusted: Mask | None = None,
) -> Round:
    """Fit members on the rows kept so far, judge all rows afresh, and repeat `rounds` times.

    Rows that are not `valid` are padding. The first members learn from the `trusted` rows, by
    default all. Without an `anomaly_share`, Otsu's method estimates it in each round.
    """
    valid = jnp.ones(len(rows), bool) if valid is None else valid

    members = max(1, min(rule.members, len(rows) // 2))

    def one_round(kept: Mask, key: Key[Array, ""]) -> tuple[Mask, Round]:
        weights = kept.astype(rows.dtype)
        params, seen = fit_members(classifier, members, key, rows, weights)
        # A member that saw one row or none has no opinion.
        scores = jnp.where(seen[:, None] > 1, score_members(classifier, params, rows), 0)
        distances = bar = None
        if rule.centre_vote:
            centre = exact_dot(weights, rows) / weights.sum()
            distances = root(jnp.sum((rows - centre[None]) ** 2, 1))
        if rule.caution:
            bar = jnp.minimum(rule.caution * rows.shape[1] ** 2 / valid.sum(), _MOST_CAUTION)
        verdict = vote(rule, scores, valid, anomaly_share, distances, bar)
        return verdict.kept, verdict

    first = valid if trusted is None else valid & trusted
    return jax.lax.scan(one_round, first, noise.split(key, rounds))[1]


@functools.partial(bounded_jit, static_argnames="rule")
def vote(
    rule: Consensus,
    scores: Float[Array, "members n"],
    valid: Mask,
    anomaly_share: float | None = None,
    distances: Float[Array, " n"] | None = None,
    bar: Scalar | None = None,
) -> Round:
    """Each member flags its highest rows, and enough flags drop a row.

    A flag for its `distances` from the centre is enough alone. With a `bar`, a flag also needs a
    score that many deviations above the median.
    """
    members, summary = len(scores), summary_rows(len(valid))
    overall, ballots = scores.mean(0), [1] * members
    if distances is not None:
        scores = jnp.vstack([scores, distances])
        ballots.append(rule.votes)

    ranked = _Ranked.of(jnp.vstack([scores, overall])[:, summary], valid[summary])
    share = ranked.otsu_share() if anomaly_share is None else jnp.asarray(anomaly_share)
    flagged = 2 * share
    if anomaly_share is None:
        flagged = jnp.maximum(jnp.minimum(flagged, _MOST_FLAGGED), rule.least_flagged)
    cuts = ranked.below_top(flagged)
    if bar is not None:
        cuts = jnp.maximum(cuts, ranked.deviations_up(bar))
    flags = (scores > cuts[:-1, None]) & (flagged > 0)
    votes = jnp.sum(flags * np.array(ballots)[:, None], 0)
    kept = valid & (votes < min(rule.votes, members))

    # Where too few rows are left to fit on, the least suspect ones come back.
    least = jnp.clip(_LEAST_KEPT_ROWS / valid.sum(), _LEAST_KEPT_SHARE, 1)
    spared = valid & (overall <= ranked.below_top(1 - least)[-1])
    kept |= spared & (kept.sum() < least * valid.sum())
    return Round(kept, share, flagged)


class _Ranked(NamedTuple):
    """Lists of scores in rising order, each with `length` real entries first."""

    ordered: Float[Array, "lists n"]
    length: Scalar

    @classmethod
    def of(cls, scores: Float[Array, "lists n"], valid: Mask) -> "_Ranked":
        return cls(sort_floats(jnp.where(valid[None], scores, jnp.inf)), valid.sum())

    def below_top(self, share: Scalar | float) -> Float[Array, " lists"]:
        """In each list, the highest score that is not in its top `share`."""
        place = self.length - 1 - jnp.round(share * self.length).astype(int)
        return self.ordered[:, jnp.maximum(place, 0)]

    def deviations_up(self, deviations: Scalar) -> Float[Array, " lists"]:
        """The median plus so many deviations, on a log-like scale because scores are skewed."""
        upper, median, lower = (jnp.arcsinh(self.below_top(share)) for share in (0.25, 0.5, 0.75))
        return jnp.sinh(median + deviations * quartile_spread(lower, upper))

    def otsu_share(self) -> Scalar:
        """The share of the last list above Otsu's cut.

        On plain distances the cut halves a clean table, so it is taken on squared excesses.
        """
        real = jnp.arange(self.ordered.shape[1]) < self.length
        excess = jnp.where(real, jnp.maximum(self.ordered[-1] - self.below_top(0.5)[-1], 0), 0) ** 2
        return jnp.sum(excess > otsu(excess, real)) / self.length
