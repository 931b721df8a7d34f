"""Inputs that are named rather than passed: TFDS data sets, image files and NumPy files."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvad_jax.data.array_files import ARRAY_SUFFIXES, read_arrays

TFDS_PREFIX = "tfds:"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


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
        return str(data).startswith(TFDS_PREFIX) or known_suffix or path.is_dir()
    if isinstance(data, list | tuple) and data:
        return all(_is_image_file(item) for item in data)
    return isinstance(data, Dataset)


def read_dataset(source: Any, shape: Sequence[int] | None = None) -> Dataset:
    """Read "tfds:NAME[@SPLIT]", a .npy, .npz or .mat file, or image files: one, a list or a folder.

    Image files, and TFDS images of mixed sizes, are brought to `shape`: (height, width) or
    (height, width, channels). By default that is their commonest size, at most 64 pixels a side.
    """
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and source.startswith(TFDS_PREFIX):
        from mvad_jax.data.tfds import read_tfds

        name, _, split = source.removeprefix(TFDS_PREFIX).partition("@")
        return Dataset(*read_tfds(name, split or None, shape=shape))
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
    from mvad_jax.data.tfds import read_tfds

    return Dataset(*read_tfds(name, split, data_dir, shape))


def _is_image_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) and Path(item).suffix.lower() in IMAGE_SUFFIXES


def _files(path: Path) -> list[Path]:
    """One file, or the images in a folder and its subfolders by name, without hidden ones."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if _is_image_file(file)
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        raise ValueError(f"{path} holds no PNG or JPEG files")
    return files
