"""One GPU beside the same machine's CPU and beside PyTorch, in eight minutes and one table."""

import sys
import tempfile
from pathlib import Path

import jax

from benchmarks.gpu import cases
from benchmarks.gpu.table import markdown
from benchmarks.gpu.trials import Result, run_all

SECONDS, LONGEST_TRIAL = 460, 60
# The quick mode is a check, which a busy machine must not fail.
QUICK_SECONDS, LONGEST_QUICK_TRIAL = 3600, 600


def run(data: Path, quick: bool = False, out: Path = Path("results")) -> None:
    """Fails at the end if a trial did. The table is written after every trial."""
    if jax.default_backend() == "cpu" and not quick:
        print("Skipping the GPU suite, since JAX finds no GPU. With --quick it runs on a CPU")
        return
    size = cases.QUICK if quick else cases.FULL
    limits = (QUICK_SECONDS, LONGEST_QUICK_TRIAL) if quick else (SECONDS, LONGEST_TRIAL)
    out.mkdir(parents=True, exist_ok=True)
    path, results = out / "gpu.md", dict[tuple[str, str], Result]()
    with tempfile.TemporaryDirectory() as folder:
        trials = [trial for case in cases.CASES for trial in case(size, Path(folder))]
        for trial, result in run_all(trials, *limits):
            results[trial.case, trial.rival] = result
            path.write_text(markdown(trials, results))
            print(f"{trial.case}, {trial.rival or 'ours'}: {result}", file=sys.stderr, flush=True)
    print(path.read_text(), f"It is saved as {path}", sep="\n")
    reasons = [result for result in results.values() if isinstance(result, str)]
    if failures := [reason for reason in reasons if quick or reason.startswith("failed")]:
        raise SystemExit(f"{len(failures)} of {len(trials)} trials failed")
