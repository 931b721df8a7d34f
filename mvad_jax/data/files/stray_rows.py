"""Rows of a spreadsheet that are about the data: units, totals and a repeated header.

Any of them would pass for an anomaly, and any of them may be one, so the user decides.
"""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns import text
from mvad_jax.data.columns.numbers import read_numbers
from mvad_jax.data.files.preamble import NUMBER
from mvad_jax.data.notices import option
from mvad_jax.data.table import Table, distinct_names

_SUMMARY = re.compile(r"((grand|sub) ?)?(totals?|sum|average|mean)\b.{0,20}", re.IGNORECASE)
_FEWEST_ROWS = 4
_COLUMNS_CHECKED = 50


def refuse_stray_rows(
    table: Table, keep_lines: Collection[int], at_start: bool = True, at_end: bool = True
) -> None:
    """Raise a ValueError that names the first such line and the options that settle it.

    Units are looked for only in a table `at_start` of its file, and totals in one `at_end`.
    """
    if table.lines is None or len(table) < _FEWEST_ROWS:
        return
    for row, what in _stray_rows(table.select(table.names[:_COLUMNS_CHECKED]), at_start, at_end):
        if (line := table.lines[row]) not in keep_lines:
            raise ValueError(
                f"line {line} looks like {what}. Pass {option('--skip-line', line)} to leave it "
                f"out, or {option('--keep-line', line)} if it is data"
            )


def _stray_rows(table: Table, at_start: bool, at_end: bool) -> Iterator[tuple[int, str]]:
    heads = [[cell.strip() for cell in column[:12].to_pylist()] for column in table.columns]
    numeric = [at for at, head in enumerate(heads) if _numbers(head[1:-1])]
    tops = [heads[at][0] for at in numeric if heads[at][0].lower() not in text.GAPS]
    words = sum(not re.search(r"^\W*\d", top) for top in tops)
    if at_start and words == len(tops) >= 1 and (len(numeric) > 1 or _like_a_unit(tops[0])):
        yield 0, "a row of units"

    for row in text.flags(pc.equal(table.columns[0], str(table.names[0]))).nonzero()[0].tolist():
        cells = distinct_names([column[row].as_py().strip() for column in table.columns])
        if len(table.names) > 1 and cells == table.names:
            yield row, "the column names again"

    last = [column[-1].as_py().strip() for column in table.columns]
    labelled = any(
        _SUMMARY.fullmatch(cell) and pc.sum(pc.equal(column, column[-1])).as_py() == 1
        for cell, column in zip(last, table.columns, strict=True)
    )
    amounts = labelled and (numeric or any(_amounts(c[1:12]) for c in table.columns))
    if at_end and (amounts or _sums_the_others(table, numeric, "" in last)):
        yield len(table) - 1, "a row of totals"


def _numbers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in text.GAPS]
    return bool(filled) and all(map(NUMBER.fullmatch, filled))


def _amounts(cells: pa.Array) -> bool:
    return read_numbers(found := text.distinct(cells)).readable.sum() > len(found.texts) / 2


def _like_a_unit(cell: str) -> bool:
    return cell[0] in "([" or len(cell) <= 4


def _sums_the_others(table: Table, numeric: list[int], has_gaps: bool) -> bool:
    sums = 0
    for at in numeric:
        if not NUMBER.fullmatch(cell := table.columns[at][-1].as_py().strip()):
            continue
        head = read_numbers(text.distinct(pc.take(table.columns[at], [0, 1, 2, len(table) - 1])))
        *first, total = head.values(head.evidence)
        if not cell.strip("0.,") or abs(total) < np.nansum(np.abs(first)):
            continue  # Too small to be a sum, which spares reading the whole column.
        readings = read_numbers(text.distinct(table.columns[at][:10_000]))
        *values, total = readings.values(readings.evidence)
        if np.count_nonzero(values) > 2 and np.isclose(np.nansum(values), total, rtol=1e-4):
            sums += 1
    return sums > 1 or (sums == 1 and has_gaps)
