"""A file of verdicts, and the rows that they are about.

It holds either those rows, as an output file does, or their positions in the scored file, as a
report's download does.
"""

import dataclasses
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.cli.inputs import Input
from mvad_jax.data.columns import values
from mvad_jax.data.columns.results import RESULT_COLUMNS, earlier_results
from mvad_jax.data.columns.text import as_text
from mvad_jax.data.files.output import without_apostrophes
from mvad_jax.data.labels import read_verdicts
from mvad_jax.data.notices import listed, naming, tell
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Table
from mvad_jax.detectors.base import Detector
from mvad_jax.fitting.feedback import ever_scored
from mvad_jax.report.privacy import is_among
from mvad_jax.report.ranking import condition_of

SCORE, POSITION = RESULT_COLUMNS[0], "row"


class Reviewed(NamedTuple):
    """Only the rows that have a verdict."""

    rows: Any
    verdicts: np.ndarray
    condition: Any


def reviewed_rows(
    options: Namespace, detector: Detector, marked: Input, data: Input | None
) -> Reviewed:
    """`marked` is the file of verdicts, and `data` the one that was scored, if it was named."""
    if is_among(options.verdict, detector.encoder_.used):
        raise ValueError(
            f"the model uses the column {options.verdict!r} as a feature; put the verdicts in "
            "another, and name it with --verdict"
        )
    with naming(marked.name):
        cells = marked.column(options.verdict)
        with naming(f"column {options.verdict!r}"):
            verdicts = read_verdicts(cells, len(cells), options.anomaly_value)
        if not (at := np.flatnonzero(verdicts >= 0)).size:
            raise ValueError(f"no row has a {options.verdict}; write true or false in some")
        table = marked.table[at]
        if _holds_rows(detector, marked, options.verdict):
            condition = options.condition and table.select([options.condition]).columns[0]
            return Reviewed(as_scored(table), verdicts[at], condition)
        if data is None:
            raise ValueError(
                "it holds verdicts without the rows that the model reads; name the file that was "
                "scored with --data FILE"
            )
        positions = _positions(table, at, marked, data)
    condition = options.condition and condition_of(positions, data.column(options.condition))
    with naming(data.name):
        reviewed = Reviewed(detector.open(data.data).take(positions), verdicts[at], condition)
    _check_scores(detector, reviewed, table, f"{marked.name} is not about {data.name}")
    return reviewed


def _holds_rows(detector: Detector, marked: Input, verdict: str) -> bool:
    """Whether the file has a column of the model's, other than those of a download."""
    others = [name for name in marked.names if not is_among(name, (SCORE, POSITION, verdict))]
    return any(is_among(name, detector.encoder_.given) for name in others)


def as_scored(rows: Any) -> Any:
    """The cells of an output file as they were in its input."""
    if isinstance(rows, Stream):
        return rows.changed(as_scored)
    if not isinstance(rows, Table) or rows.lines is None:
        return rows
    return dataclasses.replace(rows, columns=[*map(without_apostrophes, rows.columns)])


def _positions(table: Table, at: np.ndarray, marked: Input, data: Input) -> np.ndarray:
    """By a column of positions; or else, as in an output file of images, by file or by line."""
    count = len(data.table)
    if name := next((n for n in (POSITION, "image") if table.find(n) is not None), None):
        found = _numbers(table, name)
        fault = f"its {name} is not a position from 0 to {count - 1:,} in {data.name}"
    elif table.find("file") is not None and "file" in data.names:
        places = {file: row for row, file in enumerate(as_text(data.column("file")).to_pylist())}
        files = as_text(as_scored(table).select(["file"]).columns[0]).to_pylist()
        found, fault = np.array([places.get(f, -1) for f in files]), f"{data.name} has no such file"
    elif len(marked.table) == count and data.holds_images:
        return at
    else:
        raise ValueError(
            f"expected the model's columns, or a column {POSITION!r} with each row's position; "
            f"the columns found are {listed(marked.names)}"
        )
    if (wrong := np.flatnonzero(~((found >= 0) & (found < count) & (found % 1 == 0)))).size:
        raise ValueError(f"{table.place(wrong[0])}: {fault}")
    return found.astype(int)


def _check_scores(detector: Detector, reviewed: Reviewed, table: Table, fault: str) -> None:
    """Verdicts on the wrong rows would spoil the model unseen, so the scores must be theirs."""
    if not (scores := [name for name in earlier_results(table.names) if "score" in name.lower()]):
        tell(f"without the column {SCORE}, nothing shows that the verdicts are about these rows")
        return
    written, fitted = _numbers(table, scores[-1]), detector.fitted_
    condition = fitted.conditions and fitted.conditions.encode(reviewed.condition, len(written))
    if (wrong := ~ever_scored(fitted, reviewed.rows, condition, written)).any():
        raise ValueError(
            f"{fault}, or is from another model: {wrong.sum():,} of its {len(written):,} scores "
            f"are not those rows', first on {table.place(int(wrong.argmax()))}. Name the file that "
            "was scored, unchanged. The model is as it was"
        )


def _numbers(table: Table, name: str) -> np.ndarray:
    return np.asarray(values.number_columns(table.select([name]), None, None)[0][0], float)
