"""Run a study, and write its tables and figures."""

import argparse
import importlib
import pkgutil
from pathlib import Path

from experiments import studies
from experiments.study import Study

names = [module.name for module in pkgutil.iter_modules(studies.__path__)]
parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
parser.add_argument("name", choices=[*names, "all"], metavar="NAME", help="%(choices)s")
parser.add_argument("--data", type=Path, default=Path("data"), help="see docs/results/index.md")
parser.add_argument("--out", type=Path, default=Path("results"))
parser.add_argument("--quick", action="store_true", help="a small run on generated data")
parser.add_argument("--seeds", type=int, help="how many, in place of the study's own count")
options = parser.parse_args()
if not (options.quick or options.data.is_dir()):
    parser.error(f"{options.data} is not a folder; pass --data DIR, or --quick")
if options.seeds is not None and options.seeds < 1:
    parser.error(f"--seeds must be at least 1, not {options.seeds}")

for name in names if options.name == "all" else [options.name]:
    module = importlib.import_module(f"{studies.__name__}.{name}")
    seeds = options.seeds or (1 if options.quick else module.SEEDS)
    module.run(Study(name, options.data, options.out, options.quick, seeds))
