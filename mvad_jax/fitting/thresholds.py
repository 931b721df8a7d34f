"""From scores to a cut, and to p-values. A row is flagged when its score exceeds the cut."""

import math

import numpy as np

from mvad_jax.data.notices import tell

# Rounding can move a score by this share between calls of different sizes; no flag may follow it.
_SLACK = 1e-5
_CHANCE_OF_ANY_FALSE_FLAG = 0.05
_GAP_REACH = 0.05


def automatic_cut(
    scores: np.ndarray, rows: int | None = None, most_halvings: float = math.inf
) -> float:
    """Extend the fall-off of ordinary scores as an exponential tail, to where no row is expected.

    Only the median and upper quartile are used, so up to a quarter of the rows may be anomalous.
    The scores may be a sample of so many `rows`. The tail is followed for `most_halvings` at most.
    """
    ordered = np.sort(scores)
    median = _above(ordered[len(ordered) // 2])
    higher = ordered[ordered > median]
    if len(higher) <= len(ordered) // 4:  # Most rows tie, and give no fall-off to extend.
        return float(median if len(higher) else _above(ordered[-1]))
    halving = np.median(higher) - median
    count = len(higher) * ((rows or len(ordered)) / len(ordered))
    return float(
        median + halving * min(math.log2(count / _CHANCE_OF_ANY_FALSE_FLAG), most_halvings)
    )


def share_cut(scores: np.ndarray, share: float) -> float:
    """The cut with `share` of the scores above it, or fewer where scores tie across it."""
    ordered = np.sort(scores)
    passed = len(ordered) - min(round(share * len(ordered)), len(ordered) - 1)
    return float(max(ordered[passed - 1 : passed + 1].mean(), _above(ordered[passed - 1])))


def conformal_cut(clean_scores: np.ndarray, false_alarm_rate: float, series: bool = False) -> float:
    """The cut that a new clean row exceeds with probability at most `false_alarm_rate`.

    The scores of a `series` count for fewer, as they follow each other.
    """
    count = len(clean_scores)
    worth = independent_rows(clean_scores) if series else count
    allowed = math.floor(false_alarm_rate * (worth + 1) + 1e-9)
    if not allowed:
        alike = f" follow each other, count as {worth:,}, and" if worth < count else ""
        tell(
            f"false_alarm_rate={false_alarm_rate:g} takes {_rows_needed(false_alarm_rate):,} "
            f"calibration rows; these {count:,}{alike} can promise only {1 / (worth + 1):.2g}"
        )
    return float(_above(np.sort(clean_scores)[-max(allowed * count // worth, 1)]))


def independent_rows(scores: np.ndarray) -> int:
    """The effective sample size of a series, from the autocorrelations of its ranks.

    They are summed until one is no more than chance gives.
    """
    count = len(scores)
    ranks = np.searchsorted(np.sort(scores), scores).astype(float)
    power = np.abs(np.fft.rfft(ranks - ranks.mean(), 2 * count)) ** 2
    covariances = np.fft.irfft(power)[:count]
    lags = np.argmax(covariances <= 2 * covariances[0] / math.sqrt(count))
    span = 1 + 2 * covariances[1:lags].sum() / (covariances[0] or 1)
    return max(int(count / span), 1)


def recall_cut(scores: np.ndarray, known_scores: np.ndarray) -> float:
    """The cut that maximises recall squared over the share flagged (Lee and Liu 2003).

    That is proportional to precision times recall, and needs no labelled normal rows.
    """
    ordered, hits = np.sort(scores), np.sort(known_scores)[::-1]
    flagged, most = (len(ordered) - np.searchsorted(ordered, hits)).clip(1), len(ordered) // 2
    merit = np.where(flagged <= most, np.arange(1, len(hits) + 1) ** 2 / flagged, 0)
    if not merit.any():
        return np.inf
    # Trained on, the known anomalies outscore others of their kind; so move down to a clear gap.
    count = flagged[merit.argmax()]
    nearby = ordered[::-1][count - 1 : count + 1 + int(_GAP_REACH * len(ordered))]
    return share_cut(scores, (count + np.diff(nearby).argmin()) / len(scores))


def held_out_count(rows: int, false_alarm_rate: float, series: bool = False) -> int:
    """A fifth of the rows: up to a third if the rate needs them, and no more than is useful.

    The rows of a `series` tell less, so it takes a third.
    """
    needed = _rows_needed(false_alarm_rate)
    if series:
        return max(1, min(rows // 3, 500 * (needed + 1)))
    fewest = needed if needed <= rows // 3 else 1
    return max(fewest, min(rows // 5, 50 * (needed + 1)))


def p_values(ordered_reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of reference rows, counting the row itself, that score at least as high."""
    lower = np.searchsorted(ordered_reference, scores - _SLACK * np.abs(scores))
    return (len(ordered_reference) - lower + 1) / (len(ordered_reference) + 1)


def _rows_needed(false_alarm_rate: float) -> int:
    return math.ceil(1 / false_alarm_rate - 1e-9) - 1


def _above(score: float) -> float:
    return score + _SLACK * abs(score) + 1e-12
