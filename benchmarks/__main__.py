"""Time mvad_jax beside its peers. Keep the machine otherwise idle."""

import argparse
import importlib
import importlib.metadata
import os
import pkgutil
from pathlib import Path

import jax

from benchmarks import suites

# Otherwise this process would leave no GPU memory to PyTorch or to the processes that it starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("name", choices=[*names, "all"])
parser.add_argument("--data", type=Path, default=Path("data"), help="see docs/results/index.md")
parser.add_argument("--quick", action="store_true", help="for gpu: tiny jobs, which a CPU can run")
parser.add_argument("--out", type=Path, default=Path("results"), help="for gpu: its table's folder")
options = parser.parse_args()

packages = (
    p for name in ("jax", "torch", "pyod") for p in importlib.metadata.distributions(name=name)
)
versions = dict.fromkeys(f"{package.name} {package.version}" for package in packages)
print(f"{os.cpu_count()} cores, device {jax.devices()[0].device_kind}", *versions, sep=", ")
for name in names if options.name == "all" else [options.name]:
    own = {"quick": options.quick, "out": options.out} if name == "gpu" else {}
    importlib.import_module(f"{suites.__name__}.{name}").run(options.data, **own)
