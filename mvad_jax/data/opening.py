"""The one way in: what an input is, and whether it is small enough to hold."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvad_jax.data.files.arrays import ARRAY_SUFFIXES, mapped_array, read_arrays
from mvad_jax.data.files.folders import (
    IMAGE_SUFFIXES,
    is_image_file,
    names_parquet,
    names_text_folder,
)
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.streams.arrays import ArrayStream
from mvad_jax.data.streams.records import record_stream
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.streams.views import ViewsStream
from mvad_jax.data.table import Dataset, Table

TFDS_PREFIX = "tfds:"

_FEW_VIEWS, _MOST_VIEWS = 8, 64
_LIBRARIES = ("grain.", "tensorflow_datasets.", "array_record.")


def stream(source: Any, *, memory: float | None = None, **options: Any) -> Stream:
    """An input that detectors read a block at a time if it is too large to hold.

    Args:
        source: A Parquet, CSV or JSON Lines file or a folder of them, a .npy file, an array
            (memory-mapped, as a rule),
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
            f"cannot read {what} in blocks; expected Parquet, CSV, JSON Lines or .npy files "
            "that exist, an array, or a TFDS or Grain data set"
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
        from mvad_jax.data.streams.tfds import layout_of

        return record_stream(data, layout_of(data.dataset_info), shape)
    theirs = any(kind.__module__.startswith(_LIBRARIES) for kind in type(data).__mro__)
    own_source = _is_sequence(data) and not isinstance(data, Sequence)
    return record_stream(data, shape=shape) if theirs or own_source else None


def loaded(data: Any) -> Any:
    """The rows that a name or a stream stands for, where only a table in memory will do."""
    if names_dataset(data):
        return read_dataset(data)
    if _is_name(data):
        if not Path(data).exists():
            raise ValueError(f"expected a table, but there is no file {str(data)!r}")
        return read_table(data)
    return data.whole() if isinstance(data, Stream) else data


def read_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """A table file as any detector takes it. "-" is standard input; for options, `FileOptions`."""
    from mvad_jax.data.files.tables import read_table_file

    path, chosen = Path(path), FileOptions(**options)
    if names_parquet(path):
        from mvad_jax.data.streams.parquet import ParquetStream

        return ParquetStream(path, chosen.spelling).whole()
    if names_text_folder(path):
        from mvad_jax.data.streams.text_folder import TextFolderStream

        return TextFolderStream(path, chosen).whole()
    return read_table_file(path, chosen)


def names_dataset(data: Any) -> bool:
    """Whether `read_dataset` is the way to read this input."""
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        known_suffix = path.suffix.lower() in (*IMAGE_SUFFIXES, *ARRAY_SUFFIXES)
        pictures = path.is_dir() and not names_parquet(path) and not names_text_folder(path)
        return str(data).startswith(TFDS_PREFIX) or known_suffix or pictures
    if isinstance(data, list | tuple) and data:
        return all(map(is_image_file, data))
    return isinstance(data, Dataset)


def read_dataset(source: Any, shape: Sequence[int] | None = None) -> Dataset:
    """Read "tfds:NAME[@SPLIT]", a .npy, .npz or .mat file, or image files: one, a list or a folder.

    Image files, and TFDS images of mixed sizes, are brought to `shape`: (height, width) or
    (height, width, channels). By default that is their commonest size, at most 64 pixels a side.
    """
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and source.startswith(TFDS_PREFIX):
        return load_tfds(*tfds_name(source), shape=shape)
    if not isinstance(source, list | tuple) and Path(source).suffix.lower() in ARRAY_SUFFIXES:
        return Dataset(*read_arrays(Path(source)))

    from mvad_jax.data.files.images import read_image_dataset

    return read_image_dataset(source, shape)


def load_tfds(
    name: str,
    split: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    shape: Sequence[int] | None = None,
) -> Dataset:
    """A split of a TensorFlow Datasets data set, prepared first if need be.

    `split` is in TFDS's notation, such as "test" or "train[:10%]"; by default it is "train", or
    the first split there is. The supervised target becomes `columns["label"]`.
    """
    from mvad_jax.data.streams.tfds import open_tfds

    return open_tfds(name, split, data_dir, shape).whole()


def tfds_name(source: str) -> tuple[str, str | None]:
    """The data set and the split in "tfds:NAME[@SPLIT]"."""
    name, _, split = source.removeprefix(TFDS_PREFIX).partition("@")
    return name, split or None


def _named(name: Any, options: FileOptions, shape: Sequence[int] | None) -> Stream | None:
    path = Path(name)
    if isinstance(name, str) and name.startswith(TFDS_PREFIX):
        from mvad_jax.data.streams.tfds import open_tfds

        return open_tfds(*tfds_name(name), shape=shape)
    if names_parquet(path):
        from mvad_jax.data.streams.parquet import ParquetStream

        return ParquetStream(path, options.spelling)
    if not (path.is_file() or path.is_dir()) or path == Path("-"):
        return None
    if path.suffix.lower() == ".npy":
        return ArrayStream(mapped_array(path)).changed(lambda rows: Dataset(rows, {}))
    if names_dataset(name):
        return None
    from mvad_jax.data.streams.text_folder import text_stream

    return text_stream(path, options)


def _is_views(data: Any, lazy: type = np.memmap) -> bool:
    """Whether it is a few tables, of which some are not in memory. Pictures are not views."""
    if not isinstance(data, list | tuple | Mapping) or not 2 <= len(data) <= _MOST_VIEWS:
        return False
    parts = list(data.values() if isinstance(data, Mapping) else data)

    def is_file(part: Any) -> bool:
        endings = ".parquet", ".pq", ".npy", ".csv", ".tsv", ".jsonl", ".ndjson", ".gz"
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


def looks_like_views(data: Any) -> bool:
    """A dict of tables, or a list of tables that could not be a stack of images."""
    if isinstance(data, Mapping):
        return any(len(getattr(part, "shape", ())) == 2 for part in data.values())
    if not isinstance(data, list | tuple):
        return False
    shapes: list[Any] = [getattr(part, "shape", ()) for part in data]
    if not any(len(shape) == 2 for shape in shapes):
        return False
    tall = len(shapes[0]) == 2 and shapes[0][0] > 4 * shapes[0][1]
    return len(data) <= _FEW_VIEWS or tall or not isinstance(data[0], np.ndarray)
