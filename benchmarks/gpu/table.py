"""The results as one Markdown table, with a line for each case and rival."""

from collections.abc import Sequence

from benchmarks.gpu.trials import Result, Trial

HEADINGS = (
    *("Job", "Cold, s", "Warm, s", "Beside", "Its cold, s", "Its warm, s", "Times as fast"),
    *("AUROC", "Its AUROC", "Score gap"),
)


def markdown(trials: Sequence[Trial], results: dict[tuple[str, str], Result]) -> str:
    """`results` has those so far, by case and rival."""
    lines = [HEADINGS, ("---",) * len(HEADINGS)]
    for case in dict.fromkeys(trial.case for trial in trials):
        rivals = [trial.rival for trial in trials if trial.case == case and trial.rival]
        for rival in rivals or ["nothing"]:
            ours, theirs = (results.get((case, side), {}) for side in ("", rival))
            both = isinstance(ours, dict) and isinstance(theirs, dict) and ours and theirs
            ratio = f"{theirs['warm'] / ours['warm']:.3g}" if both else ""
            accuracy = [_figure(side, "auroc", ".3f") for side in (ours, theirs)]
            gap = _figure(theirs, "gap", ".0e")
            lines.append((case, *_times(ours), rival, *_times(theirs), ratio, *accuracy, gap))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _times(result: Result) -> tuple[str, str]:
    if isinstance(result, str):
        return result.replace("|", "/"), ""
    return _figure(result, "cold", ".3g"), _figure(result, "warm", ".3g")


def _figure(result: Result, name: str, form: str) -> str:
    return format(result[name], form) if isinstance(result, dict) and name in result else ""
