"""The `mvad` command: parse, call, print."""

import contextlib
import gc
import sys
import warnings
from collections.abc import Sequence

from mvad_jax.cli.arguments import build_parser
from mvad_jax.cli.terminal import printable
from mvad_jax.data.notices import ON_COMMAND_LINE, DataWarning

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. With no `arguments` it has the process."""
    options = build_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(), contextlib.ExitStack() as stack:
            warnings.simplefilter("always", DataWarning)
            warnings.filterwarnings("ignore", "columns left out", DataWarning)  # In the summary.
            warnings.showwarning = lambda message, *_: _say(f"note: {message}")
            ON_COMMAND_LINE.set()
            stack.callback(ON_COMMAND_LINE.clear)
            if arguments is None:
                _speed_up(stack)
            from mvad_jax.cli import commands  # Only now, so that --help need not wait for JAX.

            return getattr(commands, options.command)(options) or 0
    except BrokenPipeError:
        sys.stdout = None  # The reader has gone; leave nothing to flush at exit.
        return 141
    except OSError as error:
        _say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ValueError, MemoryError) as error:
        _say(f"error: {error or 'out of memory'}")
        return 1
    except KeyboardInterrupt:
        _say("stopped")
        return 130


def _speed_up(stack: contextlib.ExitStack) -> None:
    """Settings of the whole process, which a caller of `main` would not want."""
    from mvad_jax.cli.cache import compilation_cache

    # Importing and tracing make lasting objects, which the collector would walk again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    stack.callback(gc.freeze)  # Nor need it walk them at exit.
    stack.enter_context(compilation_cache())


def _say(message: str) -> None:
    print(f"mvad: {printable(message)}", file=sys.stderr)
