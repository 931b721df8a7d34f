"""A fit after verdicts on some rows: its scores and threshold, its reasons, and its queue."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from mvad_jax.data.encoders.encoder import Features
from mvad_jax.data.notices import tell
from mvad_jax.data.rows import Rows
from mvad_jax.fitting.descriptors import Feedback, blamed_places, described
from mvad_jax.fitting.fit import score_rows, with_threshold
from mvad_jax.fitting.fitted import Fitted, ThresholdRule
from mvad_jax.fitting.plan import tail_threshold
from mvad_jax.fitting.training_set import TrainingSet
from mvad_jax.methods.feedback import fit as posterior
from mvad_jax.methods.feedback import queue
from mvad_jax.methods.template import Attribution
from mvad_jax.numerics.blocks import join_rows, take_rows

_FEWEST_TO_PLACE = 200
_RAISED = 0.5
_DISCOUNT = 3.0
_SAME_SCORE = 2e-3
_ROUNDS_RECALLED = 20


def with_feedback(fitted: Fitted, rows: Rows, verdicts: np.ndarray, condition: Any) -> Fitted:
    """The fit after one more round. A verdict is 1, 0, or -1 for a row that was not reviewed."""
    if not (reviewed := np.flatnonzero(verdicts >= 0)).size:
        return fitted
    features = fitted.encoder.encode(rows.take(reviewed))
    own = _described(fitted, features, take_rows(condition, reviewed))
    feedback = fitted.known_feedback or _stand_in(fitted, rows)
    known = posterior.gathered(feedback.places(*own), verdicts[reviewed], feedback.adjustment)
    if len(known.reviews) > posterior.MOST_VERDICTS:
        tell(
            f"of verdicts on {len(known.reviews):,} different rows, feedback keeps the latest "
            f"{posterior.MOST_VERDICTS:,}; to learn from them all, fit SPADE on them"
        )
    adjustment = posterior.fit(feedback.space, posterior.latest(known))
    feedback = feedback._replace(adjustment=posterior.held_to(adjustment, fitted.threshold))
    return _rescored(_keeping_its_promise(fitted, feedback))


def with_labels(fitted: Fitted, given: TrainingSet, devices: Sequence[Any]) -> Fitted:
    """A new fit, after a first round of verdicts that are its own rows' labels."""
    taught = with_feedback(fitted, given.rows, *given.known)
    if fitted.all_scores is not None and taught.feedback:
        scores = score_rows(taught, given.rows, given.known.condition, devices)
        feedback = taught.feedback._replace(outdates_scores=False)
        taught = dataclasses.replace(taught, feedback=feedback, all_scores=scores)
    is_a_share = fitted.rule.contamination not in ("auto", 0)
    return with_threshold(taught, fitted.rule, tail_threshold) if is_a_share else taught


def review_queue(fitted: Fitted, rows: Rows, condition: Any, count: int) -> np.ndarray:
    """The positions of at most `count` rows, none of which has had a verdict."""
    feedback = fitted.known_feedback or _stand_in(fitted, rows)
    space, adjustment = feedback.space, feedback.adjustment
    unmet = np.zeros(0, int) if adjustment is None else adjustment.verdicts.reviews.copy()

    def prospects(own: np.ndarray, scores: np.ndarray) -> queue.Prospects:
        if adjustment is None:
            return queue.Prospects.unaided(space.height(scores))
        return queue.Prospects.of(feedback.places(own, scores), adjustment)

    def read(where: slice, block: Any) -> tuple[Any, ...]:
        own = _described(fitted, fitted.encoder.encode(block), take_rows(condition, where))
        return where.start or 0, own, join_rows(feedback.in_blocks(prospects, *own))

    best: list[Any] = []
    for start, own, found in rows.map(read):
        at = queue.likeliest(found.log_odds, found.unreviewed(unmet), count)
        both = join_rows([*best, (found.log_odds[at], start + at, *take_rows(own, at))])
        best = [take_rows(both, queue.likeliest(both[0], np.arange(len(both[0])), count))]
    if not best or not len(best[0][0]):
        return np.zeros(0, int)
    log_odds, positions, *own = best[0]
    places = join_rows(feedback.in_blocks(feedback.places, *own))
    return positions[queue.pick(space, places, log_odds, adjustment, count)]


def moved_reasons(
    fitted: Fitted, features: Features, condition: Any, why: Attribution
) -> tuple[Attribution, np.ndarray]:
    """The blame after the verdicts, and which rows stand out only for resembling confirmed ones.

    Those are blamed on the cells that they share with them. In others, a rejected cause gives way.
    """
    feedback = fitted.feedback
    assert feedback is not None
    assert feedback.adjustment is not None
    own, before = _described(fitted, features, condition)
    after, height = feedback.scores(own, before), feedback.space.height
    raised = (before <= fitted.threshold) & (
        (after > fitted.threshold) | (height(after) - height(before) > _RAISED)
    )
    leaves, structure = jax.tree.flatten(why.blame)
    sources = feedback.describer.sources
    if sources is None or leaves[0].ndim > 2 or not len(own):  # No coordinate is one cell's.
        return why, raised
    blame = np.hstack(leaves)
    owed = np.zeros(blame.shape)
    parts = feedback.adjustment.contributions(feedback.places(own, before))
    np.add.at(owed.T, blamed_places(fitted.encoder, blame.shape[1])[sources], parts.T)
    shared = raised & (owed.max(1) > 0)
    blame = np.where(
        shared[:, None], owed.clip(0) ** 2, blame * np.exp(_DISCOUNT * owed.clip(-5, 0))
    )
    blame /= np.maximum(blame.sum(1, keepdims=True), 1e-30)
    split = np.split(blame, np.cumsum([leaf.shape[1] for leaf in leaves[:-1]], dtype=int), 1)
    return why._replace(blame=jax.tree.unflatten(structure, split)), raised


def ever_scored(fitted: Fitted, source: Any, condition: Any, written: np.ndarray) -> np.ndarray:
    """Which rows have had these scores, now or before a recent round, or else have a verdict."""
    own, scores = _described(fitted, fitted.encoder.encode(source), condition)
    written = np.where(np.isfinite(written), written, np.nan)
    slack = _SAME_SCORE * (abs(written) + np.subtract(*np.quantile(fitted.reference, (0.9, 0.1))))
    found = abs(scores - written) <= slack
    if (feedback := fitted.feedback) is None or (now := feedback.adjustment) is None:
        return found
    found |= feedback.entries(own, scores) >= 0
    for last in np.unique(now.verdicts.rounds)[::-1][:_ROUNDS_RECALLED]:
        if not found.all():
            then = posterior.fit(now.space, take_rows(now.verdicts, now.verdicts.rounds <= last))
            found |= abs(feedback._replace(adjustment=then).scores(own, scores) - written) <= slack
    return found


def _described(fitted: Fitted, features: Features, condition: Any) -> tuple[np.ndarray, np.ndarray]:
    """Rows as feedback sees them, and their method's own scores.

    Those of training rows are looked up, since scoring a new number of rows may compile.
    """
    rows, own = described(fitted.scorer, features), fitted.own_rows
    scores = own.scores_of(rows) if own and not fitted.conditions else np.full(len(rows), np.nan)
    if (new := np.isnan(scores)).all() and len(rows):
        return rows, fitted.scorer.scores(features, condition)
    if new.any():
        scores[new] = fitted.scorer.scores(*take_rows((features, condition), new))
    return rows, scores


def _stand_in(fitted: Fitted, rows: Rows) -> Feedback:
    """A file of format 1 lacks the quantiles, so the rows at hand give them, or else noise."""
    some = np.arange(0, len(rows), len(rows) // (10 * _FEWEST_TO_PLACE) + 1)
    own = described(fitted.scorer, fitted.encoder.encode(rows.take(some)))
    noise = np.random.default_rng(0).normal(size=(_FEWEST_TO_PLACE, own.shape[1]))
    sample = np.vstack([own, noise[len(own) :]], dtype=np.float32)
    return Feedback.fit(fitted.encoder, sample, fitted.typical_scores)


def _keeping_its_promise(fitted: Fitted, feedback: Feedback) -> Fitted:
    """The threshold stays, but rises if confirmed rows have lifted too many clean ones over it.

    It never falls, because the clean rows that were rejected were not picked by chance.
    """
    fitted, own = dataclasses.replace(fitted, feedback=feedback), fitted.own_rows
    adjustment = feedback.adjustment
    assert adjustment is not None
    if own is None or own.held_out is None:
        if fitted.rule.contamination == 0 and adjustment.verdicts.confirmed.any():
            tell(
                "the rows that set the false-alarm rate are not at hand, and rows like the "
                "confirmed ones now score higher; to vouch for the rate again, call "
                "set_threshold(calibration=clean_rows)"
            )
        return fitted
    rows, scores = own.rows[own.held_out], own.scores[own.held_out]
    clean = ~np.append(adjustment.verdicts.confirmed, False)[feedback.entries(rows, scores)]
    if not clean.any():
        return fitted
    fitted = dataclasses.replace(fitted, calibration=feedback.scores(rows[clean], scores[clean]))
    if (rate := fitted.promised_rate) is None:
        return fitted
    needed = with_threshold(fitted, ThresholdRule(0, rate), tail_threshold).threshold
    threshold = max(fitted.threshold, needed)
    feedback = feedback._replace(adjustment=posterior.held_to(adjustment, threshold))
    return dataclasses.replace(fitted, feedback=feedback, threshold=threshold)


def _rescored(fitted: Fitted) -> Fitted:
    """With the training rows' new scores, or else with the old ones marked as out of date."""
    feedback, own = fitted.feedback, fitted.own_rows
    assert feedback is not None
    feedback = feedback._replace(outdates_scores=own is None or fitted.sample is not None)
    scores = fitted.scores if own is None else feedback.scores(own.rows, own.scores)
    return dataclasses.replace(fitted, feedback=feedback, scores=scores, all_scores=None)
