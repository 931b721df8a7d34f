"""A progress bar for fits long enough to need one."""

import contextlib
import sys
from collections.abc import Callable, Iterator

QUIET_SECONDS = 3.0


@contextlib.contextmanager
def progress_bar(steps: int, wanted: bool) -> Iterator[Callable[[int, float], None]]:
    """Yield a function of the steps just done and their loss. It is silent when piped."""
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
