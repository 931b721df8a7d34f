"""The one way in: what an input is, and whether it is small enough to hold."""

import os
from collections.abc import Iterable, Mapping, Sequence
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
from mvad_jax.data.pictures import PhotoShape
from mvad_jax.data.streams.arrays import ArrayStream
from mvad_jax.data.streams.images import ImageStream, as_photographs
from mvad_jax.data.streams.records import record_stream
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.streams.views import ViewsStream
from mvad_jax.data.table import Dataset, Table

TFDS_PREFIX = "tfds:"

_FEW_VIEWS, _MOST_VIEWS = 8, 64
_STREAMED = (".parquet", ".pq", ".npy", ".csv", ".tsv", ".jsonl", ".ndjson", ".gz")
_LIBRARIES = ("grain.", "tensorflow_datasets.", "array_record.")


def stream(source: Any, *, memory: float | None = None, **options: Any) -> Stream:
    """An input that detectors read a block at a time if it is too large to hold.

    Args:
        source: A Parquet, CSV or JSON Lines file or a folder of them, image files, a .npy file,
            an array (memory-mapped, as a rule), "tfds:NAME", a TFDS or Grain data set, any other
            sequence or iterable of records, or a list or dict of files or arrays as views.
        memory: About how many bytes the work on it may take. It sets the size of the sample and
            of the blocks, and an input that fits is held whole.
        options: How to read a text file, as for `read_table`.

    A fit in memory is reckoned at 32 bytes for a cell, more for long text, and 8 for a byte of an
    image; a photograph counts as 2.56 MB. Outside the sample, a new category is rare and a word
    among numbers is missing. A row of totals is found only by its label. The size of mixed records,
    and the colour and depth of image files, follow 64 images spread over the source.

    In a folder, part-2 comes before part-10, and columns are matched by name. CSV files must have
    the same columns, and `options` apply to each. In other files a column may be missing, and types
    are widened to a common one or else become text. A folder with more images than Parquet files,
    or half as many as text files, is a folder of images.

    A record is an array, a pair of an array and its label, or a dict. In a dict, an entry with two
    or three axes is the image; without one, the scalars and vectors are columns. The entry "label"
    is never a feature. A Grain `MapDataset`, `IterDataset`, `DataLoader` or source must be finite
    and not batched, and an iterable must give the same records in the same order each time.
    """
    found = _as_stream(source, FileOptions(**options), None, np.ndarray)
    if found is None and (_is_sequence(source) or _is_iterable(source)):
        found = record_stream(source)
    if found is None:
        what = repr(str(source)) if _is_name(source) else f"a {type(source).__name__}"
        raise ValueError(
            f"cannot read {what} in blocks; expected Parquet, CSV, JSON Lines, image or .npy files "
            "that exist, an array, or a TFDS or Grain data set"
        )
    return found if memory is None else found.within(memory)


def open_input(
    data: Any,
    shape: Sequence[int] | None = None,
    options: FileOptions | None = None,
    memory: float | None = None,
) -> Any:
    """A `Stream` if `data` is too large to hold, and otherwise its rows, with any name read.

    `shape` is what image files, and other images of mixed sizes, are brought to.
    """
    found: Any = _as_stream(data, options or FileOptions(), shape, np.memmap)
    if found is None:
        found = _in_memory(data, shape, options)
    if isinstance(shape, PhotoShape):
        found = as_photographs(found, shape)
    if not isinstance(found, Stream):
        return found
    found = found if memory is None else found.within(memory)
    return found.whole() if found.fits else found


def read_whole(data: Any) -> Any:
    """The same, where only rows in memory will do."""
    data = open_input(data)
    return data.whole() if isinstance(data, Stream) else data


def are_views(data: Any) -> bool:
    """Whether it is a dict of tables, or a list of them that could not be a stack of images."""
    parts = _parts(data)
    if not any(len(getattr(part, "shape", ())) == 2 or _can_stream(part) for part in parts):
        return False
    if isinstance(data, Mapping) or not isinstance(first := parts[0], np.ndarray):
        return True
    like_a_table = isinstance(first, np.memmap) or (
        first.ndim == 2 and len(first) > 4 * first.shape[1]
    )
    return len(parts) <= (_MOST_VIEWS if like_a_table else _FEW_VIEWS)


def are_images(data: Any) -> bool:
    """Whether rows in memory have more axes than a table."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    return getattr(data, "ndim", getattr(first, "ndim", 0) + 1) > 2


def read_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """A table file as any detector takes it. "-" is standard input.

    The options are the command's: `encoding`, `delimiter`, `sheet`, `header_line`, `skip_lines`,
    `keep_lines`, `decimal_comma` and `day_first`.

    Up to ten cells far from an .xlsx table are skipped, with a note. If an archive's "y" or
    "labels" fits only the last axis of its array, the examples lie along that axis.

    These rules hold for the cells of files and frames alike:

    - An amount marked DR is negative; where only CR is marked, that is.
    - A cell whose unit does not convert, or a vector of another length, is missing and is reported.
      A currency or kind of unit needs 1% of the rows to get a column of its own.
    - "<0.5" is read as its bound, unless half of the column's values are bounds. "12A" and "3rd"
      are categories.
    - A workbook's mm:ss, and .ods durations that are all under a day, pass for times of day.
    - A period is read as its start. A timestamp without a year gives only its time of day, and a
      zone name that several zones share, such as IST, is not applied.
    """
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
    A detector of photographs that is given the result then goes back to the files.

    A folder is read in order of name, with its subfolders and linked folders. Other files in it are
    skipped with a note, unless they are hidden. An image that is unreadable, or beyond Pillow's
    limit of about 179 million pixels, is an error that names it.

    - There are three channels if any file has colour. Transparency is laid over white, EXIF
      rotation is undone, and palettes and CMYK become grey or RGB.
    - 16-bit files stay uint16, and any 8-bit files beside them are scaled up. Floats, and signed or
      32-bit integers, become float32 and cannot be mixed with other kinds.
    - Each page of a TIFF is an image, such as "stack.tif[2]". An animation gives its first frame.
    - In scoring, a colour file given to a grey model is converted, with a warning.
    """
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and source.startswith(TFDS_PREFIX):
        return load_tfds(*tfds_name(source), shape=shape)
    if not isinstance(source, list | tuple) and Path(source).suffix.lower() in ARRAY_SUFFIXES:
        return Dataset(*read_arrays(Path(source)))
    return _image_stream(source, shape).whole()


def load_tfds(
    name: str,
    split: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    shape: Sequence[int] | None = None,
) -> Dataset:
    """A split of a TensorFlow Datasets data set, prepared first if need be.

    `split` is in TFDS's notation, such as "test" or "train[:10%]"; by default it is "train", or
    the first split there is. The supervised target becomes `columns["label"]`, by name where
    the classes have names. Rows come in the order of the shards.

    A set with an image, or a tensor of two or three axes, gives that feature. Any other gives a
    table of its scalars and vectors. "emnist" means its config "balanced", and its images are
    turned upright. A set is prepared as `array_record` or, if that is not installed, as TFRecord.
    """
    from mvad_jax.data.streams.tfds import open_tfds

    return open_tfds(name, split, data_dir, shape).whole()


def tfds_name(source: str) -> tuple[str, str | None]:
    """The data set and the split in "tfds:NAME[@SPLIT]"."""
    name, _, split = source.removeprefix(TFDS_PREFIX).partition("@")
    return name, split or None


def _in_memory(data: Any, shape: Sequence[int] | None, options: FileOptions | None) -> Any:
    if names_dataset(data):
        return read_dataset(data, shape)
    if _is_name(data) and options is None and not Path(data).exists():
        raise ValueError(f"expected a table, but there is no file {str(data)!r}")
    return read_table(data, **(options or FileOptions())._asdict()) if _is_name(data) else data


def _image_stream(source: Any, shape: Sequence[int] | None) -> ImageStream:
    from mvad_jax.data.files.images import find_images

    return ImageStream(find_images(source), shape)


def _as_stream(
    data: Any, options: FileOptions, shape: Sequence[int] | None, arrays: type[np.ndarray]
) -> Stream | None:
    """None for what is in memory, unless it is such `arrays`, and for what is only read whole."""
    if isinstance(data, Stream):
        return data.at(shape) if isinstance(data, ImageStream) else data
    if isinstance(data, np.ndarray):
        return ArrayStream(data) if isinstance(data, arrays) and data.ndim else None
    if _is_name(data):
        return _named(data, options, shape)
    if isinstance(data, list | tuple | Mapping):
        return _image_stream(data, shape) if names_dataset(data) else _views(data, arrays)
    if hasattr(type(data), "__getitems__") and hasattr(data, "dataset_info"):
        from mvad_jax.data.streams.tfds import layout_of

        return record_stream(data, layout_of(data.dataset_info), shape)
    theirs = any(kind.__module__.startswith(_LIBRARIES) for kind in type(data).__mro__)
    own_source = _is_sequence(data) and not isinstance(data, Sequence)
    return record_stream(data, shape=shape) if theirs or own_source else None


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
        return None if path.suffix.lower() in ARRAY_SUFFIXES else _image_stream(name, shape)
    from mvad_jax.data.streams.text_folder import text_stream

    return text_stream(path, options)


def _views(data: Any, arrays: type[np.ndarray]) -> Stream | None:
    """Views as a stream, if all can be streams and any is not in memory."""
    parts = _parts(data)
    if len(parts) < 2 or not all(map(_can_stream, parts)) or not are_views(data):
        return None
    if all(isinstance(part, np.ndarray) and not isinstance(part, arrays) for part in parts):
        return None
    streams = list(map(stream, parts))
    return ViewsStream(
        dict(zip(data, streams, strict=True)) if isinstance(data, Mapping) else streams
    )


def _parts(data: Any) -> Sequence[Any]:
    if isinstance(data, Mapping):
        return list(data.values())
    return data if isinstance(data, list | tuple) else ()


def _can_stream(table: Any) -> bool:
    if _is_name(table):
        return str(table).lower().endswith(_STREAMED) and os.path.exists(table)  # noqa: PTH110
    return isinstance(table, Stream) or (isinstance(table, np.ndarray) and table.ndim == 2)


def _is_name(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_sequence(data: Any) -> bool:
    """Whether it is a source of records in Grain's sense, and not some kind of table."""
    kind = type(data)
    return hasattr(kind, "__len__") and hasattr(kind, "__getitem__") and not _is_whole(data)


def _is_iterable(data: Any) -> bool:
    return isinstance(data, Iterable) and not _is_whole(data)


def _is_whole(data: Any) -> bool:
    marks = "shape", "__array__", "__arrow_c_stream__", "keys"
    own = type(data).__module__.startswith("mvad_jax.")
    return own or _is_name(data) or any(hasattr(data, mark) for mark in marks)
