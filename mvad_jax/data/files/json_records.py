"""JSON and JSON Lines as a table."""

import dataclasses
import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from mvad_jax.data.frames import as_table, from_columns, with_names
from mvad_jax.data.notices import listed, option, tell
from mvad_jax.data.table import Table


def read_json_lines(text: str, first_line: int = 1) -> Table:
    """A row for each line that is not blank."""
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), first_line):
        if line.strip():
            records[number] = _parsed(line, number)
            if not isinstance(records[number], dict):
                raise ValueError(f"line {number} is not a JSON object")
    table = with_names(as_table(list(records.values()))) if records else Table([], [])
    return dataclasses.replace(table, lines=np.array(list(records), int))


def read_json(text: str, key: str | None) -> Table:
    """A list of records, by itself or under a `key`; one record; or what pandas writes."""
    document = _parsed(text) if text.strip() else None
    if isinstance(document, dict) and {"columns", "data"} <= document.keys():
        names, rows = document["columns"], document["data"]
        if _all(list, rows) and all(len(row) == len(names) for row in rows):
            return from_columns(names, list(map(list, zip(*rows, strict=True))))
    if isinstance(document, dict):
        document = _rows_in(document, key)
    if not document or not isinstance(document, list | dict):
        raise ValueError("the file holds no table")
    if isinstance(document, list) and any(isinstance(row, dict) for row in document):
        if odd := [at for at, row in enumerate(document) if not isinstance(row, dict)]:
            raise ValueError(f"row {odd[0]} is not a JSON object, as the others are")
    elif _starts_with_names(document):
        return from_columns(document[0], list(map(list, zip(*document[1:], strict=True))))
    return with_names(as_table(document))


def _starts_with_names(rows: Any) -> bool:
    even = _all(list, rows) and len(rows) > 1 and len(set(map(len, rows))) == 1
    return even and _all(str, rows[0]) and not _all(str, rows[1])


def _parsed(text: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {line or error.lineno} is not JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(f"the JSON from line {line or 1} is nested too deeply") from None


def _rows_in(document: dict[str, Any], key: str | None) -> Any:
    lists = dict(_lists_of_records(document))
    if {"schema.fields", "data"} <= lists.keys():  # A Table Schema, which names its index.
        index = [name for name in document["schema"].get("primaryKey", ()) if name == "index"]
        return [{k: v for k, v in row.items() if k not in index} for row in lists["data"]]
    if key is not None:
        if key not in lists:
            raise ValueError(f"there is no list of records {key!r}, only {listed(lists) or 'none'}")
        return lists[key]
    parts = list(document.values())
    if _all(dict, parts) and len(parts) > 1:
        shared = set.intersection(*map(set, parts))
        if shared and (not lists or shared == set.union(*map(set, parts))):
            return _along_rows(document)
    if len(lists) > 1:
        raise ValueError(
            f"it holds several tables; {option('--sheet')} chooses from {listed(lists)}"
        )
    return next(iter(lists.values()), document)


def _lists_of_records(document: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _lists_of_records(value, f"{above}{key}.")
        elif _all(dict, value):
            yield above + key, value


def _along_rows(cells: dict[str, dict[str, Any]]) -> Any:
    """Objects within an object. Rows are labelled with numbers or dates, or else are the more."""
    inner = list({key: None for part in cells.values() for key in part})
    outer_counts, inner_counts = (all(k[:1].isdigit() for k in keys) for keys in (cells, inner))
    rows_outside = outer_counts
    if outer_counts == inner_counts:
        rows_outside = len(cells) > len(inner)
        tell(f"took {listed(inner if rows_outside else cells, 3)} for the names of the columns")
    if rows_outside:
        return list(cells.values())
    return {name: [part.get(key) for key in inner] for name, part in cells.items()}


def _all(kind: type, items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(i, kind) for i in items)
