"""Which inputs can be streams, and which of those are small enough to hold."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvad_jax.data.array_files import mapped_array
from mvad_jax.data.datasets import TFDS_PREFIX, Dataset, names_dataset, tfds_name
from mvad_jax.data.file_options import FileOptions
from mvad_jax.data.folders import names_parquet
from mvad_jax.data.streams.arrays import ArrayStream
from mvad_jax.data.streams.base import Stream
from mvad_jax.data.streams.records import record_stream
from mvad_jax.data.streams.views import ViewsStream
from mvad_jax.data.table import Spelling

_MOST_VIEWS = 64
_LIBRARIES = ("grain.", "tensorflow_datasets.", "array_record.")


def stream(source: Any, *, memory: float | None = None, **options: Any) -> Stream:
    """An input that detectors read a block at a time if it is too large to hold.

    Args:
        source: A Parquet file or folder, a CSV or .npy file, an array (memory-mapped, as a rule),
            "tfds:NAME", a TFDS or Grain data set, any other sequence or iterable of records, or a
            list or dict of files or arrays as views.
        memory: About how many bytes the work on it may take. It sets the size of the sample and
            of the blocks, and an input that fits is held whole.
        options: How to read a text file, as for `read_table`.
    """
    found = as_stream(source, FileOptions(**options))
    if found is None and isinstance(source, np.ndarray) and source.ndim:
        found = ArrayStream(source)
    elif found is None and _is_views(source, np.ndarray):
        found = _views(source)
    elif found is None and (_is_sequence(source) or _is_iterable(source)):
        found = record_stream(source)
    if found is None:
        what = repr(str(source)) if _is_name(source) else f"a {type(source).__name__}"
        raise ValueError(
            f"cannot read {what} in blocks; expected Parquet, CSV or .npy files that exist, "
            "an array, or a TFDS or Grain data set"
        )
    return found if memory is None else found.within(memory)


def opened(data: Any, shape: Sequence[int] | None = None) -> Any:
    """A `Stream` if `data` is too large to hold, and otherwise its rows.

    `shape` is that of a model's images, for those that come in mixed sizes.
    """
    if (found := as_stream(data, shape=shape)) is None:
        return data
    return found.whole() if found.fits else found


def as_stream(
    data: Any, options: FileOptions | None = None, shape: Sequence[int] | None = None
) -> Stream | None:
    """None for an input that is in memory already, or that can only be read whole."""
    if isinstance(data, Stream):
        return data
    if isinstance(data, np.ndarray):
        return ArrayStream(data) if isinstance(data, np.memmap) and data.ndim else None
    if _is_name(data):
        return _named(data, options or FileOptions(), shape)
    if isinstance(data, list | tuple | Mapping):
        return _views(data) if _is_views(data) else None
    if hasattr(type(data), "__getitems__") and hasattr(data, "dataset_info"):
        from mvad_jax.data.tfds import layout_of

        return record_stream(data, layout_of(data.dataset_info), shape)
    theirs = any(kind.__module__.startswith(_LIBRARIES) for kind in type(data).__mro__)
    own_source = _is_sequence(data) and not isinstance(data, Sequence)
    return record_stream(data, shape=shape) if theirs or own_source else None


def _named(name: Any, options: FileOptions, shape: Sequence[int] | None) -> Stream | None:
    path = Path(name)
    if isinstance(name, str) and name.startswith(TFDS_PREFIX):
        from mvad_jax.data.tfds import open_tfds

        return open_tfds(*tfds_name(name), shape=shape)
    if names_parquet(path):
        from mvad_jax.data.streams.parquet import ParquetStream

        return ParquetStream(path, Spelling(options.decimal_comma, options.day_first))
    if not path.is_file() or path == Path("-"):
        return None
    if path.suffix.lower() == ".npy":
        return ArrayStream(mapped_array(path)).changed(lambda rows: Dataset(rows, {}))
    if names_dataset(name):
        return None
    from mvad_jax.data.files import names_delimited
    from mvad_jax.data.streams.text import TextStream

    return TextStream(path, options) if names_delimited(path) else None


def _is_views(data: Any, lazy: type = np.memmap) -> bool:
    """Whether it is a few tables, of which some are not in memory. Pictures are not views."""
    if not isinstance(data, list | tuple | Mapping) or not 2 <= len(data) <= _MOST_VIEWS:
        return False
    parts = list(data.values() if isinstance(data, Mapping) else data)

    def is_file(part: Any) -> bool:
        endings = ".parquet", ".pq", ".npy", ".csv", ".tsv", ".gz"
        if not _is_name(part):
            return False
        return str(part).lower().endswith(endings) and os.path.exists(part)  # noqa: PTH110

    def is_table(part: Any) -> bool:
        matrix = isinstance(part, np.ndarray) and part.ndim == 2
        return matrix or isinstance(part, Stream) or is_file(part)

    on_disk = (isinstance(part, Stream | lazy) or _is_name(part) for part in parts)
    return all(map(is_table, parts)) and any(on_disk)


def _views(data: Any) -> Stream:
    if isinstance(data, Mapping):
        return ViewsStream({name: stream(part) for name, part in data.items()})
    return ViewsStream([stream(part) for part in data])


def _is_name(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_sequence(data: Any) -> bool:
    """Whether it is a source of records in Grain's sense, and not some kind of table."""
    kind = type(data)
    return hasattr(kind, "__len__") and hasattr(kind, "__getitem__") and not _is_whole(data)


def _is_iterable(data: Any) -> bool:
    return hasattr(type(data), "__iter__") and not _is_whole(data)


def _is_whole(data: Any) -> bool:
    marks = "shape", "__array__", "__arrow_c_stream__", "keys"
    own = type(data).__module__.startswith("mvad_jax.")
    return own or _is_name(data) or any(hasattr(data, mark) for mark in marks)
