"""Time mvad_jax beside its peers. Keep the machine otherwise idle."""

import argparse
import importlib
import importlib.metadata
import os
import pkgutil
from pathlib import Path

import jax

from benchmarks import suites

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("name", choices=[*names, "all"])
parser.add_argument("--data", type=Path, default=Path("data"), help="see docs/results/index.md")
options = parser.parse_args()

versions = (f"{name} {importlib.metadata.version(name)}" for name in ("jax", "torch", "pyod"))
print(f"{os.cpu_count()} cores, device {jax.devices()[0].device_kind}", *versions, sep=", ")
for name in names if options.name == "all" else [options.name]:
    importlib.import_module(f"{suites.__name__}.{name}").run(options.data)
