"""The files that make up a folder of images or of Parquet parts."""

import os
import re
from pathlib import Path
from typing import Any

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
PARQUET_SUFFIXES = (".parquet", ".pq")


def names_parquet(path: Path) -> bool:
    """Whether it is a Parquet file, or a folder with no fewer Parquet parts than images."""
    if path.name.lower().removesuffix(".gz").endswith(PARQUET_SUFFIXES):
        return True
    parts = len(parquet_parts(path)) if path.is_dir() else 0
    return parts > 0 and parts >= len(images(path))


def is_image_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) and Path(item).suffix.lower() in IMAGE_SUFFIXES


def images(folder: Path) -> list[Path]:
    """The images in a folder and its subfolders by name, without hidden ones."""
    return [file for file in _visible(folder) if is_image_file(file)]


def parquet_parts(folder: Path) -> list[Path]:
    """The parts in the order of their names, with part-2 before part-10.

    Writers keep their markers and unfinished work under names such as _SUCCESS and _temporary.
    """
    parts = [
        file
        for file in _visible(folder)
        if not any(n.startswith("_") and "=" not in n for n in file.relative_to(folder).parts)
        and _is_parquet(file)
    ]
    return sorted(parts, key=lambda file: [_counting(name) for name in file.parts])


def _visible(folder: Path) -> list[Path]:
    return [
        file
        for file in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and not file.is_dir()
    ]


def _is_parquet(file: Path) -> bool:
    if file.suffix or not file.is_file():
        return file.name.lower().removesuffix(".gz").endswith(PARQUET_SUFFIXES)
    with file.open("rb") as contents:  # Hive and Athena give their parts no ending.
        return contents.read(4) == b"PAR1"


def _counting(name: str) -> list[Any]:
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", name))]
