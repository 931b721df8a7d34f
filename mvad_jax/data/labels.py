"""Partial labels, as people write them, to 1 for an anomaly, 0 for normal and -1 for unknown."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.frames import as_table, is_arrow_column, with_names
from mvad_jax.data.notices import listed, naming
from mvad_jax.data.opening import open_input, read_whole
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Name

if TYPE_CHECKING:
    import pyarrow as pa

    from mvad_jax.data.columns.text import Distinct

_EXPECTED = "1 for an anomaly, 0 for a normal row, and -1 or an empty cell for an unlabelled one"
_SPELLINGS = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0, "-1": -1}


def read_labels(labels: Any, rows: int, anomaly_value: Any = None) -> np.ndarray:
    """One label for each of `rows` rows.

    Given an `anomaly_value`, or a list, those cells are anomalies and other filled cells normal.

    >>> read_labels(["ok", "Fraud", ""], rows=3, anomaly_value="fraud").tolist()
    [0, 1, -1]
    """
    codes = _codes(labels, rows, anomaly_value)
    if (codes == -1).all():
        raise ValueError(f"no row is labelled: expected {_EXPECTED}, with at least one 1 or 0")
    if (codes == 1).all():
        raise ValueError(
            "every row is labelled as an anomaly: expected normal or unlabelled rows too"
        )
    return codes


def read_verdicts(verdicts: Any, rows: int, anomaly_value: Any = None) -> np.ndarray:
    """The same for a review, in which any rows may be anomalies. One verdict stands for all.

    >>> read_verdicts(["Yes", "", "FALSE"], 3).tolist(), read_verdicts(0, 2).tolist()
    ([1, -1, 0], [0, 0])
    """
    if np.isscalar(verdicts):
        return _codes([verdicts], 1).repeat(rows)
    if not rows and not len(verdicts):
        return np.zeros(0, np.int8)
    return _codes(verdicts, rows, anomaly_value)


def split_labels(data: Any, column: Name, anomaly_value: Any = None) -> tuple[Any, np.ndarray]:
    """A table or stream without its label `column`, and the labels that the column holds."""

    data = open_input(data)
    first = with_names(as_table(data.head if isinstance(data, Stream) else data))
    (at,) = first.positions([column])
    name, others = first.names[at], first.names[:at] + first.names[at + 1 :]
    if isinstance(data, Stream):
        rest: Any = data.changed(lambda rows: with_names(as_table(rows)).select(others))
        cells = data.column(name)
    else:
        rest, cells = first.select(others), first.columns[at]
    with naming(f"column {name!r}"):
        return rest, read_labels(cells, len(cells), anomaly_value)


def _codes(labels: Any, rows: int, anomaly_value: Any = None) -> np.ndarray:
    column = _one_column(labels)
    if len(column) != rows:
        raise ValueError(f"expected one label for each of the {rows:,} rows, not {len(column):,}")
    plain = isinstance(column, np.ndarray) and anomaly_value is None
    return (_from_numbers(column) if plain else _from_text(column, anomaly_value)).astype(np.int8)


def _one_column(labels: Any) -> Any:
    if labels is None or np.isscalar(labels):
        raise ValueError(f"expected a label for each row ({_EXPECTED}), not {labels!r}")
    flat_list = isinstance(labels, list | tuple) and not any(map(np.ndim, labels[:1]))
    if flat_list or is_arrow_column(labels):
        labels = {"label": labels}
    table = as_table(read_whole(labels))
    columns = list(table.T) if isinstance(table, np.ndarray) else table.columns
    if len(columns) != 1:
        raise ValueError(f"expected one column of labels, not {len(columns)}")
    return columns[0]


def _from_numbers(column: np.ndarray) -> np.ndarray:
    codes = np.where(np.isnan(column), -1.0, column)
    if (unknown := np.setdiff1d(codes, [1, 0, -1])).size:
        raise _unknown_values([f"{value:g}" for value in unknown])
    return codes


def _from_text(column: Any, anomaly_value: Any) -> np.ndarray:
    import pyarrow as pa

    from mvad_jax.data.columns import text

    # Each distinct label is read once, however long the column.
    values, places = text.factorised(pa.array(column) if isinstance(column, np.ndarray) else column)
    return _from_spellings(text.distinct(values, ["?"]), anomaly_value).astype(np.int8)[places]


def _from_spellings(cells: "Distinct", anomaly_value: Any) -> np.ndarray:
    import pyarrow as pa

    keys, spellings = _keys(cells.texts), cells.texts.to_pylist()
    if anomaly_value is None:
        if unknown := [
            cell for cell, key in zip(spellings, keys, strict=True) if key not in _SPELLINGS
        ]:
            raise _unknown_values(list(map(repr, unknown)))
        return cells.spread(np.array([_SPELLINGS[key] for key in keys], int), -1)

    values = anomaly_value if isinstance(anomaly_value, list | tuple) else [anomaly_value]
    wanted = _keys(pa.array([str(value).strip() for value in values]))
    if absent := [repr(v) for v, key in zip(values, wanted, strict=True) if key not in keys]:
        found = listed(map(repr, spellings)) or "all empty"
        raise ValueError(f"no label is the anomaly value {listed(absent)}; the labels are {found}")
    codes = [1 if key in wanted else min(_SPELLINGS.get(key, 0), 0) for key in keys]
    return cells.spread(np.array(codes, int), -1)


def _keys(texts: "pa.Array") -> list[str]:
    from mvad_jax.data.columns.text import category_keys

    return ["-1" if key == "-1.0" else key for key in category_keys(texts).to_pylist()]


def _unknown_values(values: list[str]) -> ValueError:
    return ValueError(
        f"unknown labels {listed(values)}: expected {_EXPECTED}. For other labels, say which one "
        "means an anomaly (anomaly_value, or --anomaly-value)"
    )
