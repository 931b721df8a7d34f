"""Sets of photographs of good and defective parts."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from experiments.study import Study


class Parts(NamedTuple):
    name: str
    train: list[Path]
    good: list[Path]
    defective: list[Path]
    masks: Path
    """A folder with a PNG of the same stem for each defective part. It need not exist."""
    settings: dict[str, Any]
    """For any detector on the backbone."""


def sets_of_parts(study: Study) -> Iterator[Parts]:
    """Those under `photos` or, in a quick run, a made-up one with the tests' tiny backbone."""
    if not study.quick:
        for folder in (train.parent for train in study.files("photos/*/train")):
            files = (sorted(folder.glob(f"{own}/*")) for own in ("train", "test/good", "test/def*"))
            yield Parts(folder.name, *files, folder / "masks", {})
        return

    from tests.photographs import write_parts, write_tiny_backbone

    with tempfile.TemporaryDirectory() as name:
        folder = write_parts(Path(name), 40, [(4 * at, 10 * at) for at in range(12)])
        good, flawed = (sorted(folder.glob(f"{own}/*")) for own in ("good", "flawed"))
        settings = {"backbone": write_tiny_backbone(folder), "patches": 32}
        yield Parts("blots", good[:30], good[30:], flawed, folder / "masks", settings)
