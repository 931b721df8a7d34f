"""Inputs that are named rather than passed: TFDS data sets, image files and NumPy files."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvad_jax.data.array_files import ARRAY_SUFFIXES, read_arrays
from mvad_jax.data.folders import IMAGE_SUFFIXES, images, is_image_file, names_parquet

TFDS_PREFIX = "tfds:"


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Examples, and what else is known of each. Any detector takes one in place of an array."""

    inputs: Any
    """Images as an array, or a table as an array or an Arrow table."""
    columns: dict[str, np.ndarray]
    """One entry for each example, such as its "file", "folder" or "label". Never a feature."""

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def holds_images(self) -> bool:
        return getattr(self.inputs, "ndim", 2) > 2

    def as_table(self) -> Any:
        """The inputs for a detector that takes only tables: a pixel becomes a column."""
        if not self.holds_images:
            return self.inputs
        return self.inputs.reshape(len(self), np.prod(self.inputs.shape[1:]))


def names_dataset(data: Any) -> bool:
    """Whether `read_dataset` is the way to read this input."""
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        known_suffix = path.suffix.lower() in (*IMAGE_SUFFIXES, *ARRAY_SUFFIXES)
        pictures = path.is_dir() and not names_parquet(path)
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

    from mvad_jax.data.image_files import read_image_files

    files = list(map(Path, source)) if isinstance(source, list | tuple) else _files(Path(source))
    columns = {"file": list(map(str, files)), "folder": [file.parent.name for file in files]}
    return Dataset(read_image_files(files, shape), {k: np.array(v) for k, v in columns.items()})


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
    from mvad_jax.data.tfds import open_tfds

    return open_tfds(name, split, data_dir, shape).whole()


def tfds_name(source: str) -> tuple[str, str | None]:
    """The data set and the split in "tfds:NAME[@SPLIT]"."""
    name, _, split = source.removeprefix(TFDS_PREFIX).partition("@")
    return name, split or None


def _files(path: Path) -> list[Path]:
    if not (files := images(path) if path.is_dir() else [path]):
        raise ValueError(f"{path} holds no PNG, JPEG or Parquet files")
    return files
