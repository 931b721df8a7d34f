"""`mvad review`: teach a saved model from verdicts, and say which rows to look at next."""

import dataclasses
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mvad_jax.cli.inputs import Input, read_for_model, read_input
from mvad_jax.cli.outputs import check_model_output, check_output
from mvad_jax.cli.summary import feedback_lines, table_lines
from mvad_jax.cli.verdicts import POSITION, SCORE, Reviewed, as_scored, reviewed_rows
from mvad_jax.data.columns.results import earlier_results
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.files.output import SCORES_FILE, check_table_name, write_table
from mvad_jax.data.notices import naming
from mvad_jax.data.opening import read_table
from mvad_jax.data.table import Table
from mvad_jax.detectors.base import Detector, load
from mvad_jax.report.privacy import is_among
from mvad_jax.report.ranking import Ranking, condition_of, rank


def review_lines(options: Namespace) -> list[str]:
    """Do the command's work, and return what it prints."""
    _check_outputs(options)
    detector = load(options.model)
    marked, data = _inputs(options, detector)
    reviewed = marked and reviewed_rows(options, detector, marked, data)
    if marked and data is None:
        data = dataclasses.replace(marked, data=as_scored(marked.data))
    assert data is not None
    with naming(data.name):
        source = detector.open(data.data).source
        condition = options.condition and data.column(options.condition)
        lines = [f"Read {data}"]
        if reviewed:
            lines += _teaching_lines(detector, reviewed, source, condition)
        lines += _queue_lines(options, detector, data, source, condition)
    written = [options.queue] if options.queue else []
    if reviewed:
        detector.save(path := options.output or options.model)
        written.append(path)
    return [*lines, "", f"Wrote {', '.join(map(str, written))}"]


def _teaching_lines(
    detector: Detector, reviewed: Reviewed, source: Any, condition: Any
) -> Iterator[str]:
    real, before = reviewed.verdicts.sum(), detector.predict(source, condition=condition).sum()
    detector.feedback(reviewed.rows, reviewed.verdicts, condition=reviewed.condition)
    after = detector.predict(source, condition=condition).sum()
    yield f"Verdicts read: {real:,} true, and {len(reviewed.verdicts) - real:,} false"
    yield from feedback_lines(detector)
    yield f"Flagged: {before:,} of these rows before, and {after:,} now"


def _check_outputs(options: Namespace) -> None:
    files = [*options.files, *(options.data or ())]
    check_model_output(options.output or options.model, *files)
    if (queue := options.queue) is None:
        return
    if not options.top:
        raise ValueError("--queue needs a --top of at least 1")
    check_output(queue, SCORES_FILE, (*files, options.model))
    check_table_name(queue)
    if options.output and queue.resolve() == options.output.resolve():
        raise ValueError(f"{queue} cannot be both the model and the queue")
    if queue.is_file() and queue.stat().st_size and _has_verdicts(queue, options.verdict):
        raise ValueError(f"{queue} holds verdicts; choose another name, or delete it first")


def _has_verdicts(path: Path, column: str) -> bool:
    table = read_table(path)
    at = table.find(column)
    return at is not None and any(cell for cell in table.columns[at].cast(pa.string()).to_pylist())


def _inputs(options: Namespace, detector: Detector) -> tuple[Input | None, Input | None]:
    """The file of verdicts and the file that was scored. A first queue has only the second."""
    if not options.data:
        given = read_for_model(options, detector, SCORE)
        if is_among(options.verdict, given.names):
            return given, None
        if options.queue is None:
            raise ValueError(
                f"{given.name} has no column {options.verdict!r}. Add it, or name another with "
                "--verdict; or start a review with --queue FILE"
            )
        return None, given
    # The options for reading describe the data. Verdicts come as this program wrote them.
    plain = FileOptions()._asdict() | {"key": None, "memory": options.memory}
    marked = read_input(Namespace(**vars(options) | plain), None, (), [SCORE])
    return marked, read_for_model(Namespace(**vars(options) | {"files": options.data}), detector)


def _queue_lines(
    options: Namespace, detector: Detector, data: Input, source: Any, condition: Any
) -> Iterator[str]:
    if not options.top:
        return
    rows = detector.review_queue(source, options.top, condition=condition)
    queued, condition = detector.open(source).take(rows), condition_of(rows, condition)
    scores = detector.decision_function(queued, condition=condition)
    ranking = Ranking(scores, scores > 0, detector.p_values_of, {})
    if len(rows):
        ranking = rank(detector, queued, scores, len(rows), condition)
    yield from ("", "To review next:" if len(rows) else "No row is left to review")
    yield from table_lines(ranking, dict(enumerate(map(data.place, rows.tolist()))))
    if options.queue:
        write_table(options.queue, _queue_table(options, detector, data, rows, ranking))


def _queue_table(
    options: Namespace, detector: Detector, data: Input, rows: np.ndarray, ranking: Ranking
) -> Table:
    """The rows as an output file has them, with a column for their verdicts."""
    table = as_scored(data.table[rows])
    stale = [*earlier_results(table.names), options.verdict]
    kept = [n for n in table.names if not is_among(n, stale) or n in detector.encoder_.used]
    names, columns = kept, table.select(kept).columns
    if data.holds_images and not is_among("file", names):
        names, columns = [POSITION, *names], [pa.array(rows), *columns]
    table = ranking.beside(Table(names, columns))
    blank = pa.nulls(len(rows), pa.string())
    return Table([*table.names, options.verdict], [*table.columns, blank])
