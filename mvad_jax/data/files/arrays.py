"""Arrays saved by NumPy or MATLAB. Nothing is unpickled."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mvad_jax.data.notices import listed

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
_LABELS = re.compile(r"y(_\w+)?|(\w+_)?y|(true_?)?(label|target)s?|class|gnd|gt|truth", re.I)


def read_arrays(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The file's examples, and its other arrays that have one entry for each, such as y."""
    with _reading(path), path.open("rb") as file:
        arrays = _matlab(file) if path.suffix.lower() == ".mat" else _numpy(file)
    named = [name for name in arrays if name.lower() == "x"]
    stacks = [name for name, array in arrays.items() if array.size > max(array.shape)]
    candidates = named or stacks or list(arrays)
    if len(candidates) != 1:
        raise ValueError(
            f"cannot tell which array of {path} holds the examples; name it X. "
            f"The arrays are: {listed(arrays) or 'none'}"
        )
    inputs = arrays.pop(candidates[0])
    labels = {a.size for n, a in arrays.items() if _LABELS.fullmatch(n) and a.size == max(a.shape)}
    if len(inputs) not in labels and inputs.shape[-1] in labels:  # The examples are in columns.
        inputs = np.moveaxis(inputs, -1, 0)
    per_row = (len(inputs),), (len(inputs), 1), (1, len(inputs))
    return inputs, {name: array.ravel() for name, array in arrays.items() if array.shape in per_row}


def mapped_array(path: Path) -> np.ndarray:
    """The array in a .npy file, left on disk."""
    with _reading(path):
        return np.atleast_1d(np.lib.format.open_memmap(path, mode="r"))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise ValueError(f"cannot read {path}, a MATLAB 7.3 file; save it with -v7") from None
    except (
        OSError,
        ValueError,
        EOFError,
        IndexError,
        TypeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as e:
        # NumPy's own message suggests unpickling, which would run whatever the file holds.
        why = getattr(e, "strerror", None) or "it is damaged, or holds more than plain arrays"
        raise ValueError(f"cannot read {path}: {why}") from None


def _numpy(file: BinaryIO) -> dict[str, np.ndarray]:
    loaded = np.load(file, allow_pickle=False)
    arrays = {"X": loaded} if isinstance(loaded, np.ndarray) else loaded
    return {name: np.atleast_1d(array) for name, array in arrays.items()}


def _matlab(file: BinaryIO) -> dict[str, np.ndarray]:
    from scipy import io, sparse

    try:
        contents = io.loadmat(file, spmatrix=False)
    except io.matlab.MatReadError as error:
        raise ValueError(error) from error
    arrays = {name: value for name, value in contents.items() if not name.startswith("__")}
    return {name: a.toarray() if sparse.issparse(a) else a for name, a in arrays.items()}
