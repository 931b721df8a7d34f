"""TensorFlow Datasets as arrays and tables. Reading prepared data needs no TensorFlow."""

import contextlib
import importlib.util
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import requests
import tensorflow_datasets as tfds

from mvad_jax.data.image_files import to_one_shape
from mvad_jax.data.notices import listed, tell

_FORMAT = "array_record"
_RECORDS_AT_ONCE = 4096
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


def read_tfds(
    name: str,
    split: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    shape: Sequence[int] | None = None,
) -> tuple[Any, dict[str, np.ndarray]]:
    """A split's images or table, and its other columns, with the supervised target as "label"."""
    builder = _prepared(RECIPES[name].name if name in RECIPES else name, data_dir)
    info = builder.info
    split = split or ("train" if "train" in info.splits else next(iter(info.splits)))
    features = dict(_leaves(info.features))
    cells: dict[str, list[Any]] = {key: [] for key in features}
    for record in _records(builder, name, split):
        for key, value in _leaves(record):
            cells[key].append(value)

    given, target = (_key(info.supervised_keys, place) for place in (0, 1))
    target = target or "label"
    columns = {
        key: _column(features[key], cells[key]) for key in cells if features[key].shape == ()
    }
    label = {"label": columns.pop(target)} if target in columns else {}
    pictures = [key for key in cells if key != target and _is_image(features[key])]
    if not pictures:
        return _table(name, features, cells, columns, target), label

    key = next((key for key in (given, "image") if key in pictures), pictures[0])
    images = (
        to_one_shape(cells[key], shape) if None in features[key].shape else np.stack(cells[key])
    )
    recipe = RECIPES.get(builder.name)
    return recipe.upright(images) if recipe else images, columns | label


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
            builder.download_and_prepare(file_format=_FORMAT)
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


def _records(builder: Any, name: str, split: str) -> Iterable[Mapping[str, Any]]:
    tfrecord = builder.info.available_file_formats() == {tfds.core.FileFormat.TFRECORD}
    if tfrecord and not importlib.util.find_spec("tensorflow"):
        raise ValueError(
            f"tfds:{name} is prepared in {builder.data_dir} as TFRecord files, and reading those "
            f"needs TensorFlow. {_INSTALL}"
        )
    try:
        if tfrecord:
            return builder.as_dataset(split).as_numpy_iterator()
        source = builder.as_data_source(split)
    except (ValueError, AssertionError) as error:
        raise ValueError(
            f"cannot read the split {split!r} of tfds:{name}: {_brief(error)}"
        ) from None
    rows = range(len(source))
    blocks = (rows[start : start + _RECORDS_AT_ONCE] for start in rows[::_RECORDS_AT_ONCE])
    return itertools.chain.from_iterable(map(source.__getitems__, blocks))


def _leaves(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The entries of nested features or of a record, named by their path."""
    for key, value in tree.items():
        if isinstance(value, Mapping) or isinstance(getattr(value, "shape", None), Mapping):
            yield from _leaves(value, f"{prefix}{key}/")
        else:
            yield prefix + key, value


def _key(supervised_keys: Any, place: int) -> str | None:
    key = supervised_keys[place] if supervised_keys else None
    return key if isinstance(key, str) else None


def _is_image(feature: Any) -> bool:
    if isinstance(feature, tfds.features.Image):
        return True
    numeric = isinstance(feature, tfds.features.Tensor) and _is_numeric(feature)
    return numeric and len(feature.shape) in (2, 3) and None not in feature.shape


def _is_numeric(feature: Any) -> bool:
    return np.dtype(feature.np_dtype).kind in "biuf"


def _column(feature: Any, cells: list[Any]) -> np.ndarray:
    """Classes by name where they have names, with None for an example that has no class."""
    if isinstance(feature, tfds.features.ClassLabel) and feature.num_classes:
        names = feature.names
        numbered = names == [str(index) for index in range(len(names))]
        values = [None if cell < 0 else int(cell) if numbered else names[cell] for cell in cells]
        return np.array(values)
    return np.array([c.decode(errors="replace") if isinstance(c, bytes) else c for c in cells])


def _table(
    name: str,
    features: dict[str, Any],
    cells: dict[str, list[Any]],
    scalars: dict[str, np.ndarray],
    target: str,
) -> Any:
    import pyarrow as pa

    columns, left_out = dict(scalars), []
    for key in (key for key in cells if key not in scalars and key != target):
        shape = features[key].shape
        if len(shape) == 1 and shape[0] and _is_numeric(features[key]):
            columns |= {f"{key}_{at}": column for at, column in enumerate(np.stack(cells[key]).T)}
        else:
            left_out.append(key)
    if not columns:
        raise ValueError(f"tfds:{name} has no images, numbers or categories, only {listed(cells)}")
    if left_out:
        tell(f"features of tfds:{name} left out for having no fixed width: {listed(left_out)}")
    return pa.table(columns)


def _brief(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
