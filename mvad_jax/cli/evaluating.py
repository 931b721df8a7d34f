"""`mvad evaluate`: detectors against a column of known answers."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mvad_jax.cli.arguments import METHODS
from mvad_jax.cli.fitting import configured
from mvad_jax.cli.inputs import read_input
from mvad_jax.cli.outputs import check_output
from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.data.notices import naming
from mvad_jax.data.pictures import PhotoShape
from mvad_jax.detectors.base import load

_RESULTS_FILE = FileKind.marked("the results of mvad evaluate", b"detector,auroc,")
_MAKER = "mvad evaluate"
_TITLES = {
    "auroc": "AUROC",
    "average_precision": "AP",
    "precision_at_k": "precision at {k:,}",
    "precision": "precision",
    "recall": "recall",
}


def _is_our_picture(path: Path) -> bool:
    with path.open("rb") as file:
        return f"Software\0{_MAKER}".encode() in file.read(256)


_CURVES_FILE = FileKind("the curves of mvad evaluate", _is_our_picture)


def evaluation_lines(options: Namespace) -> list[str]:
    """Do the command's work, and return what it prints."""
    from mvad_jax.evaluation.comparison import evaluate  # It brings scikit-learn.

    _check_outputs(options)
    given = read_input(options, PhotoShape(), (), [options.truth])
    detectors = {str(path): load(path) for path in options.model}
    for method in dict.fromkeys(options.method or ["auto"] * bool(options.set)):
        named = Namespace(**vars(options) | {"method": method})
        detectors[METHODS[method]] = configured(named, given)
    if options.published and not options.method:
        raise ValueError("--published needs a --method from a paper")
    plain = Namespace(**vars(options) | {"method": "auto", "set": [], "published": False})
    settings = configured(plain, given).get_params(deep=False)
    if "auto" in options.method and not options.set:
        del detectors[METHODS["auto"]]
    other = Namespace(**vars(options) | {"files": options.train})
    train = read_input(other, PhotoShape()).data if options.train else None
    with naming(given.name):
        results = evaluate(
            given.data,
            options.truth,
            detectors,
            k=options.k,
            anomaly_value=options.anomaly_value,
            train=train,
            condition=options.condition and given.column(options.condition),
            **settings,
        )
    if options.output:
        with replacing(options.output, _RESULTS_FILE) as file:
            file.write(results.to_csv().encode())
    if options.curves:
        _write_curves(options.curves, results)
    rows, anomalies = results.attrs["rows"], results.attrs["anomalies"]
    fitted_on = ", ".join(options.train) if options.train else "these rows"
    lines = [
        f"Read {given}",
        f"Truth: {anomalies:,} anomalies in {rows:,} rows ({anomalies / rows:.2%}), "
        f"by the column {options.truth}, which is no feature",
        f"Fitted on {fitted_on}",
        "AP is average precision; precision and recall are the flags'; below are 95% intervals",
        "",
        *_table(results),
    ]
    written = [str(path) for path in (options.output, options.curves) if path]
    return [*lines, "", f"Wrote {', '.join(written)}"] if written else lines


def _check_outputs(options: Namespace) -> None:
    inputs = *options.files, *(options.train or ()), *options.model
    for path, kind, ending in (
        (options.output, _RESULTS_FILE, ".csv"),
        (options.curves, _CURVES_FILE, ".png"),
    ):
        if path is not None:
            check_output(path, kind, inputs)
            if path.suffix.lower() != ending:
                raise ValueError(f"{path}: {kind.name} are written as {ending}")


def _table(results: Any) -> Iterator[str]:
    titles = (title.format(k=results["k"].iloc[0]) for title in _TITLES.values())
    cells = [["", *titles, "flagged", "seconds"]]
    for name, line in results.iterrows():
        known = [metric if line[metric] >= 0 else None for metric in _TITLES]
        figures = (f"{line[own]:.3f}" if own else "-" for own in known)
        spans = (f"{line[f'{m}_low']:.3f}-{line[f'{m}_high']:.3f}" if m else "" for m in known)
        cells.append([name, *figures, f"{line['flagged']:,.0f}", f"{line['seconds']:.1f}"])
        cells.append(["", *spans, "", ""])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *others in cells:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()


def _write_curves(path: Path, results: Any) -> None:
    from matplotlib.figure import Figure

    from mvad_jax.report import plots

    figure = Figure((11, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    plots.roc_curves(results, ax=left)
    plots.precision_curves(results, ax=right)
    with replacing(path, _CURVES_FILE) as file:
        figure.savefig(file, format="png", dpi=120, metadata={"Software": _MAKER})
