import os
import stat

import pytest

from mvad_jax.cli import cache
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
    damaged, *others = sorted(folder.glob("*-cache"), key=lambda entry: entry.stat().st_size)
    written = [entry.stat().st_mtime_ns for entry in others]
    damaged.write_bytes(damaged.read_bytes()[:50])
    assert new_process(*command, "--method", "gde") == first
    assert damaged.stat().st_size > 50
    assert others
    assert [entry.stat().st_mtime_ns for entry in others] == written


def test_it_can_be_turned_off(folder, monkeypatch):
    monkeypatch.setenv("MVAD_NO_CACHE", "1")
    with cache.compilation_cache():
        assert not folder.exists()


def test_the_oldest_entries_and_those_never_sealed_are_dropped(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 25)
    assert cache.checked_folder() == folder
    for age, name in enumerate("abc"):
        (folder / f"{name}-cache").write_bytes(bytes(10))
        os.utime(folder / f"{name}-cache", (9 - age, 9 - age))
    cache.seal(folder)
    (folder / "unfinished-cache").write_bytes(bytes(3))
    cache.checked_folder()
    assert sorted(entry.name[0] for entry in folder.iterdir()) == list("aabb")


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
