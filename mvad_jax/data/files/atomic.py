"""Writing a file so that it is either whole or as it was, and takes the place of no other kind."""

import contextlib
import os
import shutil
import signal
import threading
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

_ENDING_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK")
    if hasattr(signal, name)
]


class FileKind(NamedTuple):
    """A kind of output, and how to know a file that it may replace."""

    name: str
    includes: Callable[[Path], bool]

    @classmethod
    def marked(cls, name: str, start: bytes, *endings: str) -> "FileKind":
        """Files that begin with `start`, or have one of the `endings`."""

        def includes(path: Path) -> bool:
            with path.open("rb") as file:
                return path.suffix.lower() in endings or file.read(len(start)) == start

        return cls(name, includes)

    def check_place(self, path: str | os.PathLike[str]) -> None:
        """Refuse a path at which something else would be lost."""
        found = Path(path)
        if found.is_file() and found.stat().st_size and not self.includes(found.resolve()):
            raise ValueError(
                f"{path} exists and is not {self.name}, so it was left as it is; "
                "choose another name, or delete it first"
            )


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], kind: FileKind) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only once it is complete and on disk."""
    kind.check_place(path)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device cannot be replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with _removed_however_it_ends(draft):
            with _nameless(draft) or draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft if draft.exists() else _link_to(file))
                yield file
                file.flush()
                os.fsync(file.fileno())
                if not draft.exists():
                    # Any `src_dir_fd` makes Python call linkat, which alone follows that link.
                    os.link(_link_to(file), draft, src_dir_fd=file.fileno())
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _nameless(draft: Path) -> BinaryIO | None:
    """A file of which not even SIGKILL leaves a trace. Only Linux's local disks have them."""
    with contextlib.suppress(AttributeError, OSError):
        if Path("/proc/self/fd").is_dir():
            return os.fdopen(os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _link_to(file: BinaryIO) -> str:
    return f"/proc/self/fd/{file.fileno()}"


@contextlib.contextmanager
def _removed_however_it_ends(draft: Path) -> Iterator[None]:
    """A signal that would end the process still does. One that the program handles is its own."""

    def end(number: int, _: Any) -> None:
        with contextlib.suppress(OSError):
            draft.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_handle = threading.current_thread() is threading.main_thread()
    fatal = [n for n in _ENDING_SIGNALS if may_handle and signal.getsignal(n) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, end)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
