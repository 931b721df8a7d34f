"""The files that make up a folder of images or of Parquet parts."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
)
PARQUET_SUFFIXES = (".parquet", ".pq")


def names_parquet(path: Path) -> bool:
    """Whether it is a Parquet file, or a folder with no fewer Parquet parts than images."""
    if _has_parquet_ending(path.name):
        return True
    parts = len(parquet_parts(path)) if path.is_dir() else 0
    return parts > 0 and parts >= len(images(path))


def is_image_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) and Path(item).suffix.lower() in IMAGE_SUFFIXES


def images(folder: Path) -> list[Path]:
    """The images in a folder and its subfolders by name, without hidden ones."""
    return [file for file in visible_files(folder) if is_image_file(file)]


def visible_files(folder: Path) -> list[Path]:
    """The files in a folder and its subfolders by name. A folder with several names counts once.

    A link to a folder further up is not followed, and stands in the list as if it were a file.
    """
    files, seen, waiting = [], set(), deque([folder])
    above = folder.resolve().parents
    while waiting:
        if (real := (current := waiting.popleft()).resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(path for path in current.iterdir() if path.name[0] != "."):
            if not path.is_dir() or path.resolve() in above:
                files.append(path)
            elif path.is_symlink():  # Last, so that a folder goes by its real name.
                waiting.append(path)
            else:
                waiting.appendleft(path)
    return sorted(files)


def parquet_parts(folder: Path) -> list[Path]:
    """The parts in the order of their names, with part-2 before part-10."""
    return sorted(_parts_in(folder, ()), key=lambda file: [*map(_counting, file.parts)])


def _parts_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above:  # A link that leads back up.
        return
    with os.scandir(folder) as entries:
        # Writers keep markers and unfinished work under names such as _SUCCESS and _temporary.
        shown = [e for e in entries if e.name[0] != "." and (e.name[0] != "_" or "=" in e.name)]
    for entry in shown:
        if entry.is_dir():
            yield from _parts_in(Path(entry), (*above, folder.resolve()))
        elif _has_parquet_ending(entry.name) or (
            "." not in entry.name and _starts_as_parquet(entry)
        ):
            yield Path(entry)


def _has_parquet_ending(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(PARQUET_SUFFIXES)


def _starts_as_parquet(entry: os.DirEntry[str]) -> bool:
    """Hive and Athena give their parts no ending."""
    if not entry.is_file():
        return False
    with Path(entry).open("rb") as contents:
        return contents.read(4) == b"PAR1"


def _counting(name: str) -> list[Any]:
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", name))]
