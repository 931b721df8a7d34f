import importlib.metadata
import os
import subprocess
import sys

import jax
import pytest

from mvad_jax.testing.fixtures import compilations as compilations

# Compiling is most of the suite's time. The main suite's JAX can be told to hurry; a newer one runs
# with the compiler as users have it.
if importlib.metadata.version("jaxlib").startswith("0.10."):
    hurry = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0"
    os.environ.setdefault("XLA_FLAGS", hurry)

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_num_cpu_devices", 4)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A group's tests run in a row, even without workers, while its programs are still kept."""

    def group(item):
        mark = item.get_closest_marker("xdist_group")
        return mark.args[0] if mark else ""

    items.sort(key=group)


@pytest.fixture
def as_on_an_accelerator(monkeypatch):
    """Take the paths that a GPU or TPU takes. Only newly traced code follows."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


@pytest.fixture
def new_process():
    """Run Python source in a fresh interpreter, and return what it prints."""

    def run(source, *arguments):
        command = [sys.executable, "-c", source, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
