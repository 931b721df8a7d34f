"""The `mvad` command: parse, call, print."""

import sys
import warnings
from collections.abc import Sequence

from mvad_jax.cli.arguments import build_parser
from mvad_jax.cli.terminal import printable
from mvad_jax.data.notices import DataWarning


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    options = build_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.filterwarnings("ignore", "columns left out", DataWarning)  # In the summary.
            warnings.showwarning = lambda message, *_: _say(f"note: {message}")
            from mvad_jax.cli import commands  # Only now, so that --help need not wait for JAX.

            getattr(commands, options.command)(options)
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
    return 0


def _say(message: str) -> None:
    print(f"mvad: {printable(message)}", file=sys.stderr)
