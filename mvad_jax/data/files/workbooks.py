"""A workbook's sheet as CSV text, so that it is read as that sheet saved as CSV would be."""

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import python_calamine as calamine

from mvad_jax.data.notices import listed, option, tell

_DAY_ZERO = datetime.datetime(1899, 12, 31)
_FILLED_CELL = rb'<(?:\w+:)?c r="%s"[^>/]*>'
_EMPTY_ROWS, _EMPTY_COLUMNS, _MOST_STRAYS = 1000, 100, 10
_MOST_EMPTY_CELLS = 50_000_000


def sheet_as_csv(path: Path, sheet: str | None) -> str:
    """The named sheet, or else the first visible one with cells. A row's number is its line."""
    data = path.read_bytes()
    try:
        with calamine.load_workbook(io.BytesIO(data)) as book:
            names, described = book.sheet_names, book.sheets_metadata
        if sheet is not None and sheet not in names:
            raise ValueError(f"there is no sheet {sheet!r}, only {listed(names)}")
        grids = [own for own in described if own.typ == calamine.SheetTypeEnum.WorkSheet]
        visible = [own.name for own in grids if own.visible == calamine.SheetVisibleEnum.Visible]
        for name in visible if sheet is None else [sheet]:
            if rows := _rows(data, name):
                break
        else:
            raise ValueError(
                f"the sheet holds no table; {option('--sheet')} chooses from {listed(names)}"
            )
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise ValueError(f"not a readable workbook ({error})") from None
    if sheet is None and len(grids) > 1:
        sheets = listed(own.name for own in grids)
        tell(f"read the sheet {name!r}; {option('--sheet')} chooses from {sheets}")
    # Hours past a day, in a format that does not count them, come as a date in 1900.
    elapsed = {at for row in rows for at, cell in enumerate(row) if _in_1900(cell)}
    elapsed = {at for at in elapsed if any(type(r[at]) is datetime.time for r in rows if r)}
    text = io.StringIO()
    csv.writer(text).writerows([_cell(c, at in elapsed) for at, c in enumerate(r)] for r in rows)
    return text.getvalue()


def _rows(data: bytes, name: str) -> list[list[Any]]:
    with calamine.load_workbook(io.BytesIO(_without_strays(data, name))) as book:
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = cells.iter_rows() if cells.start else ()
        return [row if row.count("") < len(row) else [] for row in rows]


def _in_1900(cell: Any) -> bool:
    return isinstance(cell, datetime.date) and cell.year == 1900


def _cell(cell: Any, elapsed: bool) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell % 1 == 0 else cell  # A workbook keeps every number as a float.
    if elapsed and isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(_DAY_ZERO, cell) - _DAY_ZERO
    elif elapsed and _in_1900(cell):
        cell = datetime.datetime.fromisoformat(cell.isoformat()) - _DAY_ZERO
    # Without its days, a duration would pass for a time of day.
    return f"0 days, {cell}" if isinstance(cell, datetime.timedelta) and not cell.days else cell


def _without_strays(data: bytes, name: str) -> bytes:
    """Calamine takes memory for every cell up to the last, so a few far ones are removed first."""
    if not (part := _sheet_part(data, name)):
        return data
    book = zipfile.ZipFile(io.BytesIO(data))
    xml = book.read(part)
    rows = Counter(map(int, re.findall(_FILLED_CELL % rb"[A-Z]+(\d+)", xml)))
    letters = Counter(re.findall(_FILLED_CELL % rb"([A-Z]+)\d+", xml))
    columns = Counter({_column_number(own): count for own, count in letters.items()})
    height, width = _extent(rows, _EMPTY_ROWS), _extent(columns, _EMPTY_COLUMNS)
    if (height - min(rows, default=0)) * width > _MOST_EMPTY_CELLS + 10 * rows.total():
        raise ValueError(
            f"the sheet {name!r} has few cells, but they reach row {height:,} and column "
            f"{width:,}; delete those that are not part of the table"
        )
    if (height, width) == (max(rows, default=0), max(columns, default=0)):
        return data
    strays = []

    def unless_stray(cell: re.Match[bytes]) -> bytes:
        if int(cell[2]) <= height and _column_number(cell[1]) <= width:
            return cell[0]
        strays.append((cell[1] + cell[2]).decode())
        return b""

    xml = re.sub(_FILLED_CELL % rb"([A-Z]+)(\d+)" + rb"(?s:.*?)</(?:\w+:)?c>", unless_stray, xml)
    tell(f"passed over cells that lie far from the table: {listed(strays)}")
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
        for own in book.namelist():
            mended.writestr(own, xml if own == part else book.read(own))
    return copy.getvalue()


def _sheet_part(data: bytes, name: str) -> str | None:
    """Where in an Office Open XML workbook a sheet is kept."""
    if not data.startswith(b"PK"):
        return None
    book = zipfile.ZipFile(io.BytesIO(data))

    def entries(part: str, tag: str) -> list[dict[str, str]]:
        if part not in book.namelist():
            return []
        found = ElementTree.fromstring(book.read(part)).iterfind(f".//{{*}}{tag}")
        return [{k.rpartition("}")[2]: v for k, v in entry.items()} for entry in found]

    keys = [own.get("id") for own in entries("xl/workbook.xml", "sheet") if own["name"] == name]
    links = entries("xl/_rels/workbook.xml.rels", "Relationship")
    targets = (own["Target"].lstrip("/").removeprefix("xl/") for own in links if own["Id"] in keys)
    return next((part for own in targets if (part := f"xl/{own}") in book.namelist()), None)


def _column_number(letters: Iterable[int]) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(bytes(letters))))


def _extent(cells: Counter[int], gap: int) -> int:
    """The last row or column, short of any wide gap after which only a few cells follow."""
    places = sorted(cells)
    later = cells.total() - np.cumsum([cells[place] for place in places])
    ends = (np.diff(places, append=np.inf) > gap) & (later <= min(_MOST_STRAYS, cells.total() / 2))
    return places[ends.argmax()] if places else 0
