"""The lines that the commands print."""

from collections.abc import Callable, Iterator

from mvad_jax.data.notices import listed
from mvad_jax.detectors.base import Detector
from mvad_jax.report.ranking import Ranking

_MOST_NAMES = 20


def model_lines(detector: Detector) -> Iterator[str]:
    """The method, and which columns it uses."""
    choice = detector.fitted_.choice
    yield f"Method: {choice.reason if choice else type(detector).__name__}"
    if (sampled := detector.sampled_rows_) is not None:
        yield f"Sample: {len(sampled):,} of the {detector.training_rows_:,} training rows"
    if used := detector.encoder_.used:
        yield f"Columns used ({len(used):,}): {listed(used, _MOST_NAMES)}"
    if left_out := detector.left_out_:
        reasons = (f"{name} ({why})" for name, why in left_out.items())
        yield f"Left out ({len(left_out):,}): {listed(reasons, _MOST_NAMES)}"


def ranking_lines(
    ranking: Ranking, threshold: float, place: Callable[[int], str], top: int
) -> Iterator[str]:
    """How many rows are flagged, and the highest rows with their reasons."""
    count, rows = int(ranking.flagged.sum()), len(ranking.scores)
    found = f"{count:,} of {rows:,} rows ({count / rows:.2%})" if count else "no rows"
    yield f"Flagged: {found}; the threshold is at a score of {threshold:.4g}"
    shown = ranking.top(top).tolist()
    if shown:
        width = max(len(place(row)) for row in shown)
        yield ""
        yield f"{'':{width}}  {'score':>9}  flag  reason"
    for row in shown:
        flag = "yes" if ranking.flagged[row] else "no"
        yield f"{place(row):{width}}  {ranking.scores[row]:9.4g}  {flag:4}  {ranking.reasons[row]}"
