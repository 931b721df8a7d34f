"""What each command does."""

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mvad_jax
from mvad_jax.cli.arguments import METHODS
from mvad_jax.cli.ranking import ADDED_COLUMNS, rank
from mvad_jax.cli.summary import model_lines, ranking_lines
from mvad_jax.cli.terminal import printable
from mvad_jax.data.file_options import FileOptions
from mvad_jax.data.files import read_file
from mvad_jax.data.output import check_table_name, write_table
from mvad_jax.data.table import Table, as_table, with_names
from mvad_jax.detectors.base import Detector, load

_DEMO_MALIGNANT = 20


def demo(options: Namespace) -> None:
    """Hide a few malignant tumours among the benign ones, and look for them without labels."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.metrics import roc_auc_score

    data = load_breast_cancer(as_frame=True)
    benign = data.target.to_numpy() == 1
    hidden = np.random.default_rng(0).choice(np.flatnonzero(~benign), _DEMO_MALIGNANT, False)
    rows = np.union1d(np.flatnonzero(benign), hidden)
    detector = mvad_jax.DERM().fit(data.data.iloc[rows])
    source, scores = detector.encoder_.read(data.data.iloc[rows]), detector.decision_scores_

    def place(row: int) -> str:
        return f"row {row} ({'benign' if benign[rows[row]] else 'malignant'})"

    ranking = rank(detector, source, scores, options.top)
    _print(
        [
            "Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian:",
            f"{benign.sum()} benign tumours and {len(hidden)} malignant, fitted without the labels",
            *ranking_lines(ranking, detector.threshold_, place, options.top),
            "",
            f"AUROC against the labels: {roc_auc_score(~benign[rows], scores):.3f}",
        ]
    )


def detect(options: Namespace) -> None:
    """Fit on a file, and rank its rows."""
    _check_output(options.output, options.file)
    detector = _configured(options)
    with _naming(options.file):
        table = _read(options)
        source = detector.read(table)
        detector.fit(source)
    _report(options, detector, table, source, detector.decision_scores_)


def fit(options: Namespace) -> None:
    """Fit on a file, and save the model."""
    _check_output(options.output, options.file, holds_table=False)
    detector = _configured(options)
    with _naming(options.file):
        table = _read(options)
        detector.fit(table)
    detector.save(options.output)
    _print([_rows_read(options, table), *model_lines(detector), f"Saved {options.output}"])


def score(options: Namespace) -> None:
    """Rank a file's rows with a saved model."""
    _check_output(options.output, options.file, options.model)
    detector = load(options.model)
    with _naming(options.file):
        table = _read(options)
        source = detector.encoder_.read(table)
    _report(options, detector, table, source, detector.decision_function(source))


def _configured(options: Namespace) -> Detector:
    types = dict(options.type) | dict.fromkeys(options.ignore, "ignore")
    detector = getattr(mvad_jax, METHODS[options.method or "derm"])(
        contamination=options.contamination, random_state=options.seed, column_types=types or None
    )
    if options.false_alarm_rate is not None:
        if options.contamination not in ("auto", 0):
            raise ValueError("--false-alarm-rate is for clean rows; leave out --contamination")
        detector.set_params(contamination=0, false_alarm_rate=options.false_alarm_rate)
    detector.set_params(**dict(options.set)).check_settings()
    return detector


def _read(options: Namespace) -> Table:
    reading = {name: getattr(options, name) for name in FileOptions._fields}
    table = with_names(as_table(read_file(options.file, **reading)))
    if tuple(table.names[-len(ADDED_COLUMNS) :]) == ADDED_COLUMNS:  # An earlier run's output.
        table = table.select(table.names[: -len(ADDED_COLUMNS)])
    return table


def _report(
    options: Namespace, detector: Detector, table: Table, source: Any, scores: np.ndarray
) -> None:
    ranking = rank(detector, source, scores, options.top)
    lines = [_rows_read(options, table), *model_lines(detector)]
    lines += ranking_lines(ranking, detector.threshold_, table.place, options.top)
    if options.output:
        write_table(options.output, ranking.beside(table))
    if options.output == Path("-"):
        with contextlib.redirect_stdout(sys.stderr):
            _print(lines)
    else:
        _print([*lines, "", f"Wrote {options.output}"] if options.output else lines)


def _check_output(output: Path | None, *inputs: str | Path, holds_table: bool = True) -> None:
    """Fail before the work, not after it."""
    if output is None or (holds_table and output == Path("-")):
        return
    for path in inputs:
        if output.exists() and Path(path).exists() and output.samefile(path):
            raise ValueError(f"{output} is an input; choose another name for the output")
    if output.is_dir() or output == Path("-"):
        raise ValueError(f"{output} cannot be written to; name a file")
    if not output.exists() and not os.access(output.parent, os.W_OK):
        raise ValueError(f"{output}: its folder does not exist or cannot be written to")
    if holds_table:
        check_table_name(output)


@contextlib.contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _rows_read(options: Namespace, table: Table) -> str:
    return f"Read {len(table):,} rows and {len(table.names):,} columns from {options.file}"


def _print(lines: Iterable[str]) -> None:
    print(*map(printable, lines), sep="\n", flush=True)
