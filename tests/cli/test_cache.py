import functools
import os
import stat

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mvad_jax.cli import cache
from mvad_jax.compiling import bounded_jit
from mvad_jax.testing import samples


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("JAX_COMPILATION_CACHE_DIR", "MVAD_NO_CACHE"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "mvad_jax"


def test_a_second_run_compiles_only_what_was_damaged(folder, tmp_path, new_process):
    samples.frame(20).to_csv(tmp_path / "rows.csv", index=False)
    command = "from mvad_jax.cli import main; exit(main())", "detect", tmp_path / "rows.csv"
    first = new_process(*command, "--method", "gde")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    damaged, *others = entries = sorted(folder.iterdir())
    written = [entry.read_bytes() for entry in others]
    damaged.write_bytes(damaged.read_bytes()[:50])
    counting = "from tests.cli.test_cache import count_compilations as c; c(); " + command[0]
    again = new_process(counting, *command[1:], "--method", "gde")
    assert again.count("compiled\n") == 1
    assert again.replace("compiled\n", "") == first
    assert damaged.stat().st_size > 50
    assert sorted(folder.iterdir()) == entries
    assert written
    assert [entry.read_bytes() for entry in others] == written


def count_compilations():
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: event.endswith("backend_compile_duration") and print("compiled")
    )


@pytest.fixture
def run_afresh(folder, monkeypatch):
    """Calls `function(static, x)` as a new run of the command would."""
    monkeypatch.setattr(jax, "device_count", lambda: 1)

    def run(function, static, x):
        with cache.compilation_cache():
            return bounded_jit(function, static_argnums=0)(static, x).tolist()

    return run


def applied(function, x):
    return function(x)


def times(factor):
    return lambda x: factor * x


def test_programs_that_differ_in_any_way_have_entries_of_their_own(
    run_afresh, folder, compilations
):
    x = np.float32([-1, 2])
    cases = [
        (times(2), x, [-2, 4]),
        (times(3), x, [-3, 6]),
        (times(3), x[:1], [-3]),
        (times(3), np.int32([1, 5]), [3, 15]),
        (jax.nn.relu, x, [0, 2]),
        (jax.nn.relu6, 4 * x, [0, 6]),
        (functools.partial(jnp.multiply, 5), x, [-5, 10]),
    ]
    for _ in range(2):
        compilations.clear()
        assert [run_afresh(applied, f, x) for f, x, _ in cases] == [case[2] for case in cases]
    assert not compilations
    assert len(list(folder.iterdir())) == len(cases)


def test_an_object_that_does_not_show_its_state_is_never_kept(run_afresh, folder):
    class Scale:
        def __init__(self, factor):
            self.factor = factor

        def __call__(self, x):
            return self.factor * x

    assert [run_afresh(applied, Scale(n), np.float32(1)) for n in (2, 3)] == [2, 3]
    assert not list(folder.iterdir())


def test_it_can_be_turned_off(folder, monkeypatch):
    monkeypatch.setenv("MVAD_NO_CACHE", "1")
    with cache.compilation_cache():
        assert not folder.exists()


def test_the_entries_used_longest_ago_are_dropped(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 25)
    assert cache.checked_folder() == folder
    for age, name in enumerate("abc"):
        (folder / name).write_bytes(bytes(10))
        os.utime(folder / name, (9 - age, 9 - age))
    cache.trim(folder)
    assert sorted(entry.name for entry in folder.iterdir()) == list("ab")


@pytest.mark.parametrize("fault", ["shared", "open parent", "link", "file", "owner", "read-only"])
def test_a_folder_that_is_not_private_and_writable_is_not_used(folder, monkeypatch, fault):
    own = folder.with_name("own")
    own.mkdir(0o700)
    if fault == "link":
        folder.symlink_to(own)
    elif fault == "file":
        folder.touch()
    else:
        own.rename(folder).chmod(0o770 if fault == "shared" else 0o700)
    if fault == "open parent":
        folder.parent.chmod(0o777)
    if fault == "owner":
        monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    if fault == "read-only":  # Modes do not bind root.
        monkeypatch.setattr(os, "access", lambda *_: False)
    assert cache.checked_folder() is None
