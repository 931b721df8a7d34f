"""A progress bar for fits long enough to need one."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Advance = Callable[[int, float], None]
"""A function of the number of steps just done and their loss."""

QUIET_SECONDS = 3.0


@contextlib.contextmanager
def progress_bar(steps: int, wanted: bool | Advance) -> Iterator[Advance]:
    """Yield the function that moves the bar, or the caller's own. The bar is silent when piped."""
    if callable(wanted):
        yield wanted
        return
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (wanted and watched):
        yield lambda done, loss: None
        return

    from tqdm import tqdm

    with tqdm(total=steps, desc="Training", unit="step", delay=QUIET_SECONDS, leave=False) as bar:

        def advance(done: int, loss: float) -> None:
            bar.set_postfix(loss=f"{loss:.4g}", refresh=False)
            bar.update(done)

        yield advance
