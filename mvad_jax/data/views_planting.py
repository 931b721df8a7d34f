"""Making multi-view benchmarks: cutting a table into views, and planting outliers in them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mvad_jax.data.frames import as_table
from mvad_jax.data.notices import listed, naming
from mvad_jax.data.opening import read_whole

KINDS = ("normal", "attribute", "class", "both")


def split_views(table: Any, count: int = 2) -> list[Any]:
    """Cut an array, sparse matrix or frame into `count` views of consecutive columns.

    Each view has the type of the table, and the first ones take any spare columns.

    >>> [view.shape for view in split_views(np.zeros((4, 5)), 2)]
    [(4, 3), (4, 2)]
    """
    table = table if hasattr(table, "shape") else np.asarray(table)
    if len(table.shape) != 2:
        raise ValueError(f"expected a table of rows and columns, not the shape {table.shape}")
    width = table.shape[1]
    if not isinstance(count, int | np.integer) or not 2 <= count <= width:
        raise ValueError(f"count must be from 2 to the table's {width} columns, not {count!r}")
    blocks = [block.tolist() for block in np.array_split(np.arange(width), count)]
    if hasattr(table, "column_names"):
        return [table.select(block) for block in blocks]
    indexer = table.tocsr() if hasattr(table, "tocsr") else getattr(table, "iloc", table)
    return [indexer[:, block] for block in blocks]


def plant_outliers(
    views: Sequence[Any] | Mapping[Any, Any],
    classes: Any = None,
    *,
    attribute_share: float = 0.05,
    class_share: float = 0.05,
    both_share: float = 0.05,
    random_state: int | None = 0,
) -> tuple[Any, np.ndarray]:
    """Copy numeric views, and turn the given shares of their rows into outliers.

    An attribute outlier gets uniform noise, within each column's range, in every view. Class
    outliers come in pairs, which swap half their views, rounded down. A pair of the kind "both"
    swaps likewise and gets noise in its other views. With `classes`, one label for each row, a
    pair is always of two classes.

    Returns float arrays in a list or a dict, as given, and each row's kind: "normal",
    "attribute", "class" or "both".

    >>> views, kinds = plant_outliers(split_views(np.eye(40)), attribute_share=0.1)
    >>> [int(np.sum(kinds == kind)) for kind in KINDS]
    [32, 4, 2, 2]
    """
    named = dict(views) if isinstance(views, Mapping) else dict(enumerate(views))
    arrays = [_numbers(name, view) for name, view in named.items()]
    if len(arrays) < 2 or len({len(array) for array in arrays}) > 1:
        rows_by_view = {name: len(array) for name, array in zip(named, arrays, strict=True)}
        raise ValueError(
            f"expected two or more views of one length, but the rows are {rows_by_view}"
        )
    rows, shares = len(arrays[0]), (attribute_share, class_share, both_share)
    if not (min(shares) >= 0 and math.fsum(shares) <= 1):
        raise ValueError(f"the three shares must be at least 0 and sum to at most 1, not {shares}")
    labels = np.arange(rows) if classes is None else np.ravel(classes)
    if len(labels) != rows:
        raise ValueError(f"classes needs one label for each of the {rows} rows, not {len(labels)}")

    rng = np.random.default_rng(random_state)
    ranges = [(np.fmin.reduce(array), np.fmax.reduce(array)) for array in arrays]

    def add_noise(view: int, chosen: np.ndarray) -> None:
        low, high = ranges[view]
        arrays[view][chosen] = low + (high - low) * rng.random((len(chosen), len(low)))

    order, kinds = rng.permutation(rows), np.full(rows, "normal", "U9")
    noisy, free = np.split(order, [round(attribute_share * rows)])
    kinds[noisy] = "attribute"
    for view in range(len(arrays)):
        add_noise(view, noisy)
    pairs = _pairs_of_two_classes(free, labels)
    for kind, share in (("class", class_share), ("both", both_share)):
        for _ in range(round(share * rows) // 2):
            if (pair := next(pairs, None)) is None:
                raise ValueError("too few rows of different classes are left to swap views")
            kinds[pair] = kind
            for place, view in enumerate(rng.permutation(len(arrays))):
                if place < len(arrays) // 2:
                    arrays[view][pair] = arrays[view][pair[::-1]]
                elif kind == "both":
                    add_noise(view, pair)
    return dict(zip(named, arrays, strict=True)) if isinstance(views, Mapping) else arrays, kinds


def _pairs_of_two_classes(rows: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    waiting: list[int] = []  # Always of one class.
    for row in rows:
        if waiting and labels[waiting[-1]] != labels[row]:
            yield np.array([waiting.pop(), row])
        else:
            waiting.append(row)


def _numbers(name: Any, view: Any) -> np.ndarray:
    with naming(f"view {name!r}"):
        table = as_table(read_whole(view))
        if isinstance(table, np.ndarray):
            return table.astype(float)
        columns = [column.to_numpy(zero_copy_only=False) for column in table.columns]
        if others := [
            n for n, c in zip(table.names, columns, strict=True) if c.dtype.kind not in "biuf"
        ]:
            raise ValueError(
                f"outliers are planted in numbers, but these columns hold none: {listed(others)}"
            )
        return np.column_stack(columns).astype(float)
