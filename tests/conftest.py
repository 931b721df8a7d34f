import contextlib
import importlib.metadata
import importlib.util
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from mvad_jax.testing.fixtures import compilations as compilations
from mvad_jax.training import batches, devices
from tests.photographs import write_tiny_backbone

collect_ignore = ["networks/against_reference.py"]  # It needs the network, and PyTorch.

# JAX reads these when it first looks for devices, and new processes inherit them.
if importlib.util.find_spec("jax_plugins"):
    # Otherwise the first process takes three quarters of a GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Otherwise a GPU adds in no fixed order, and each process picks kernels by its own timings.
    os.environ["XLA_FLAGS"] = f"--xla_gpu_deterministic_ops=true {os.environ.get('XLA_FLAGS', '')}"
elif importlib.metadata.version("jaxlib").startswith("0.10."):
    # Compiling is most of the suite's time. The main suite's JAX can be told to hurry; a newer one
    # runs with the compiler as users have it.
    hurry = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0"
    os.environ.setdefault("XLA_FLAGS", hurry)

os.environ["MVAD_NO_CACHE"] = "1"  # With one device, the command would write to the user's cache.
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_num_cpu_devices", 4)

CPUS, ON_A_CPU = jax.devices("cpu"), jax.default_backend() == "cpu"


def pytest_addoption(parser):
    parser.addoption(
        "--as-accelerator",
        action="store_true",
        help="on a CPU, take the paths and see the devices of a machine with one GPU",
    )


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    if ON_A_CPU and config.getoption("--as-accelerator"):
        show_devices(patch, "gpu", CPUS[:1])
        patch.setattr("mvad_jax.numerics.blocks._ACCELERATOR_ROWS", 512)  # Or padding takes long.
    if not ON_A_CPU:
        allow_for_other_arithmetic(patch)


def show_devices(patch, backend, shown):
    patch.setattr(jax, "default_backend", lambda: backend)
    patch.setattr(jax, "devices", lambda backend=None: CPUS if backend == "cpu" else shown)
    patch.setattr(jax, "device_count", lambda: len(shown))
    patch.setattr(jax, "local_device_count", lambda: len(shown))


def allow_for_other_arithmetic(patch):
    """Each bound is a CPU's. A GPU adds in another order, and rounds division and `exp` worse."""
    assert_allclose, approx = np.testing.assert_allclose, pytest.approx

    def wider(bound):
        """Ten times as wide, but never beyond what rounding could explain."""
        return max(bound, min(10 * max(bound, 1e-6), 0.01))

    def assert_close(actual, desired, rtol=1e-7, atol=0, **options):
        assert_allclose(actual, desired, wider(rtol), wider(atol) if atol else 0, **options)

    def about(expected, rel=None, abs=None, **options):
        rel = None if rel is None and abs is not None else wider(rel or 1e-6)
        return approx(expected, rel, abs and wider(abs), **options)

    patch.setattr(np.testing, "assert_allclose", assert_close)
    patch.setattr(pytest, "approx", about)


@pytest.fixture(autouse=True, scope="module")
def trained_as_on_a_cpu(request):
    """A GPU rounds its products to three digits and shuffles in its own way, as another seed would.

    The contract must bear that. Other tests pin what one seed finds, so they get a CPU's batches
    and products, unless those are their subject.
    """
    if jax.default_backend() == "cpu" or request.path.name == "test_contract.py":
        yield
        return
    before = jax.config.jax_default_matmul_precision
    # The context manager would not reach other threads.
    jax.config.update("jax_default_matmul_precision", before if ON_A_CPU else "highest")
    with pytest.MonkeyPatch.context() as patch:
        if request.path.name not in ("test_sweep.py", "test_checkpoints.py"):
            patch.setattr(batches, "on_accelerator", lambda: False)
        yield
    jax.config.update("jax_default_matmul_precision", before)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A docstring prints its numbers to the last digit, as a CPU gives them."""
    printed = isinstance(item, pytest.DoctestItem) and not ON_A_CPU
    with jax.default_device(CPUS[0]) if printed else contextlib.nullcontext():
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A group's tests run in a row, even without workers, while its programs are still kept."""

    def group(item):
        mark = item.get_closest_marker("xdist_group")
        return mark.args[0] if mark else ""

    items.sort(key=group)


@pytest.fixture
def on_cpus(monkeypatch):
    """Run as on a machine with four CPU devices and nothing else, here and in new processes."""
    show_devices(monkeypatch, "cpu", CPUS)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    before = jax.config.jax_default_device
    jax.config.update("jax_default_device", before if ON_A_CPU else CPUS[0])
    yield
    jax.config.update("jax_default_device", before)


@pytest.fixture(scope="session", autouse=True)
def tiny_backbone(tmp_path_factory):
    """It stands in for DINOv2-small wherever no other is named, so that nothing is fetched."""
    path = write_tiny_backbone(tmp_path_factory.mktemp("backbone"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MVAD_BACKBONE", str(path))
        yield path


@pytest.fixture
def as_on_an_accelerator(monkeypatch):
    """Take the paths that a GPU or TPU takes. Only newly traced code follows."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(batches, "on_accelerator", devices.on_accelerator)


@pytest.fixture
def new_process():
    """Run Python source in a fresh interpreter, and return what it prints."""

    def run(source, *arguments):
        command = [sys.executable, "-c", source, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
