"""Arrays saved by NumPy or MATLAB."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mvad_jax.data.notices import listed

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")


def read_array(path: Path) -> np.ndarray:
    """The file's only array, or the one named X. Nothing is unpickled."""
    try:
        if path.suffix.lower() == ".mat":
            import scipy.io

            with path.open("rb") as file:
                return _data_array(scipy.io.loadmat(file))
        contents = np.load(path, allow_pickle=False)
        if isinstance(contents, np.ndarray):
            return contents
        with contents:
            return _data_array(contents)
    except NotImplementedError:
        raise ValueError("MATLAB 7.3 files are not supported; save it with -v7") from None
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, EOFError, IndexError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"not a readable array file ({error})") from None


def _data_array(arrays: Mapping[str, Any]) -> np.ndarray:
    names = [name for name in arrays if not name.startswith("__")]
    chosen = [name for name in names if name.lower() == "x"] or names
    if len(chosen) != 1:
        raise ValueError(f"expected one array, or one named X, but found {listed(names) or 'none'}")
    array = arrays[chosen[0]]
    return array.toarray() if hasattr(array, "toarray") else array
