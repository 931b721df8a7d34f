"""The files that make up a folder of images or of a table's parts."""

import os
import re
import urllib.parse
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
)
HEAT_MAP_ENDING = ".heat.png"
"""That of the maps which the command draws. They are not among a folder's photographs."""
PARQUET_SUFFIXES = (".parquet", ".pq")
TEXT_PART_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def names_parquet(path: Path) -> bool:
    """Whether it is a Parquet file, or a folder with no fewer Parquet parts than images."""
    if ending(path.name) in PARQUET_SUFFIXES:
        return True
    parts = len(parquet_parts(path)) if path.is_dir() else 0
    return parts > 0 and parts >= len(images(path))


def names_text_folder(path: Path) -> bool:
    """Whether it is a folder with no Parquet parts, and many more text tables than images."""
    parts = len(text_parts(path)) if path.is_dir() else 0
    return parts > 0 and parts > 2 * len(images(path)) and not parquet_parts(path)


def ending(name: str) -> str:
    """That of a file's name, before any ".gz"."""
    return Path(name.lower().removesuffix(".gz")).suffix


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
    return _parts(folder, _is_parquet)


def text_parts(folder: Path) -> list[Path]:
    """Its delimited files or, if it has none, its JSON files, in the same order."""
    found = _parts(folder, lambda entry: ending(entry.name) in TEXT_PART_SUFFIXES)
    return [file for file in found if "json" not in ending(file.name)] or found


def partitions_of(files: Sequence[Path]) -> list[dict[str, Any]]:
    """The values that each file's folders give. A key's are whole numbers if all read as such."""
    found: list[dict[str, Any]] = []
    for file in files:
        pairs = (map(urllib.parse.unquote, n.split("=", 1)) for n in file.parts[:-1] if "=" in n)
        found.append({key: None if value == _NO_PARTITION else value for key, value in pairs})
    worded = {
        key
        for own in found
        for key, value in own.items()
        if value is not None and not re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value)
    }
    return [{k: v if v is None or k in worded else int(v) for k, v in p.items()} for p in found]


def _parts(folder: Path, wanted: Callable[[os.DirEntry[str]], bool]) -> list[Path]:
    files = (Path(entry) for entry in _files_in(folder, ()) if wanted(entry))
    return sorted(files, key=lambda file: [*map(_counting, file.parts)])


def _files_in(folder: Path, above: tuple[Path, ...]) -> Iterator[os.DirEntry[str]]:
    if folder.resolve() in above:  # A link that leads back up.
        return
    with os.scandir(folder) as entries:
        # Writers keep markers and unfinished work under names such as _SUCCESS and _temporary.
        shown = [e for e in entries if e.name[0] != "." and (e.name[0] != "_" or "=" in e.name)]
    for entry in shown:
        if entry.is_dir():
            yield from _files_in(Path(entry), (*above, folder.resolve()))
        else:
            yield entry


def _is_parquet(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    return ending(name) in PARQUET_SUFFIXES or ("." not in name and _starts_as_parquet(entry))


def _starts_as_parquet(entry: os.DirEntry[str]) -> bool:
    """Hive and Athena give their parts no ending."""
    if not entry.is_file():
        return False
    with Path(entry).open("rb") as contents:
        return contents.read(4) == b"PAR1"


def _counting(name: str) -> list[Any]:
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", name))]
