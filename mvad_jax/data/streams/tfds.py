"""TensorFlow Datasets as arrays and tables. Reading prepared data needs no TensorFlow."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import requests
import tensorflow_datasets as tfds

from mvad_jax.data.notices import listed
from mvad_jax.data.streams import tfrecord
from mvad_jax.data.streams.record_layout import Field, RecordLayout, leaves
from mvad_jax.data.streams.records import record_stream
from mvad_jax.data.streams.stream import Stream

_FORMATS = tfds.core.FileFormat
_INSTALL = "Install the extra with: pip install 'mvad_jax[tfds]'"


class Recipe(NamedTuple):
    """How to read a well-known data set: the TFDS name to use, and a correction of its images."""

    name: str
    upright: Callable[[np.ndarray], np.ndarray] = np.asarray


RECIPES = {
    "mnist": Recipe("mnist"),
    "fashion_mnist": Recipe("fashion_mnist"),
    "kmnist": Recipe("kmnist"),
    # TFDS defaults to the 700,000 unbalanced images of "byclass", and stores them all transposed.
    "emnist": Recipe("emnist/balanced", lambda images: images.swapaxes(1, 2)),
    "cifar10": Recipe("cifar10"),
}


def open_tfds(
    name: str,
    split: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    shape: Sequence[int] | None = None,
) -> Stream:
    """A split's images or table, and its other columns, with the supervised target as "label"."""
    builder = _prepared(RECIPES[name].name if name in RECIPES else name, data_dir)
    splits = builder.info.splits
    split = split or ("train" if "train" in splits else next(iter(splits)))
    return record_stream(_records(builder, name, split), layout_of(builder.info, name), shape)


def layout_of(info: Any, name: str | None = None) -> RecordLayout:
    """What a `DatasetInfo` says of its records."""
    fields = {key: _field(feature) for key, feature in leaves(info.features)}
    given, target = (_key(info.supervised_keys, place) for place in (0, 1))
    upright = RECIPES.get(info.name, Recipe(info.name)).upright
    return RecordLayout(f"tfds:{name or info.name}", fields, given, target or "label", upright)


def _prepared(name: str, data_dir: str | os.PathLike[str] | None) -> Any:
    try:
        builder = tfds.builder(name, data_dir=data_dir)
    except tfds.core.DatasetNotFoundError:
        raise ValueError(
            f"tfds:{name} is neither a data set that TFDS knows nor one prepared in its data "
            f"folder (TFDS_DATA_DIR). There are recipes for {listed(RECIPES)}"
        ) from None
    except (ValueError, AssertionError) as error:
        raise ValueError(f"cannot open tfds:{name}: {_brief(error)}") from None
    if builder.is_prepared():
        return builder

    needs_tensorflow = ValueError(
        f"tfds:{name} is not prepared in {builder.data_dir}, and preparing it needs TensorFlow "
        f"and the network. {_INSTALL}"
    )
    stock = type(builder).__module__.startswith("tensorflow_datasets.")
    # Asked first, because a stock builder would only find out after its download.
    if stock and not importlib.util.find_spec("tensorflow"):
        raise needs_tensorflow
    try:
        with contextlib.redirect_stdout(sys.stderr):  # TFDS prints, and scores may be piped.
            _download_and_prepare(builder)
    except ImportError as error:
        if "tensorflow" not in str(error).lower():
            raise ValueError(f"cannot prepare tfds:{name}: {_brief(error)}") from None
        raise needs_tensorflow from None
    except (requests.RequestException, ConnectionError, tfds.download.DownloadError) as error:
        raise ValueError(
            f"tfds:{name} is not prepared in {builder.data_dir}, and preparing it needs the "
            f"network, but the download failed ({type(error).__name__}). Prepare it on a connected "
            "machine that has 'mvad_jax[tfds]', and copy that folder"
        ) from error
    return builder


def _download_and_prepare(builder: Any) -> None:
    if _has_array_record():
        builder.download_and_prepare(file_format=_FORMATS.ARRAY_RECORD)
        return
    builder._example_writer = tfrecord.Writer  # noqa: SLF001  TFDS's hook for subclasses.
    builder.download_and_prepare(file_format=_FORMATS.TFRECORD)


def _records(builder: Any, name: str, split: str) -> Any:
    stored = builder.info.file_format or _FORMATS.TFRECORD  # Early releases knew no other.
    if stored == _FORMATS.ARRAY_RECORD and not _has_array_record():
        raise ValueError(
            f"tfds:{name} is prepared in {builder.data_dir} as array_record, which is not "
            "installed; install it, or move that folder away so that the data is prepared again"
        )
    try:
        if stored == _FORMATS.TFRECORD:
            return tfrecord.Examples(builder.info, split)
        source, expected = builder.as_data_source(split), builder.info.splits[split].num_examples
        if len(source) != expected:  # In Parquet, TFDS loses records and ignores slices.
            raise ValueError(
                f"TFDS gives {len(source):,} examples from {stored.value} files, not {expected:,}; "
                "prepare it in another format"
            )
        return source
    except (ValueError, AssertionError) as error:
        raise ValueError(
            f"cannot read the split {split!r} of tfds:{name}: {_brief(error)}"
        ) from None


def _has_array_record() -> bool:
    """TFDS installs it on Linux only."""
    return importlib.util.find_spec("array_record") is not None


def _key(supervised_keys: Any, place: int) -> str | None:
    key = supervised_keys[place] if supervised_keys else None
    return key if isinstance(key, str) else None


def _field(feature: Any) -> Field:
    shape, numeric = tuple(feature.shape), np.dtype(feature.np_dtype).kind in "biuf"
    tensor = isinstance(feature, tfds.features.Tensor) and numeric and None not in shape
    image = isinstance(feature, tfds.features.Image) or (tensor and len(shape) in (2, 3))
    labelled = isinstance(feature, tfds.features.ClassLabel) and feature.num_classes
    return Field(shape, numeric, image, feature.names if labelled else ())


def _brief(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
