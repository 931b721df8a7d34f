import gzip
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.data.files.output import SCORES_FILE, write_table
from mvad_jax.data.frames import as_table
from mvad_jax.fitting.model_file import MODEL_FILE, write
from mvad_jax.report.page import PAGE_FILE

SCORES = as_table({'two\n"lines"': [1], "anomaly_score": [0.5]})
INTERRUPTED = """
import os, signal, sys
from mvad_jax.data.files.atomic import FileKind
from mvad_jax.data.files.atomic import replacing
if sys.argv[3] == "named":
    vars(os).pop("O_TMPFILE", None)
with replacing(sys.argv[1], FileKind("a file", bool)) as file:
    file.write(b"private rows")
    file.flush()
    signal.raise_signal(getattr(signal, sys.argv[2]))
"""


def test_each_output_replaces_its_own_kind_and_no_other(tmp_path):
    for name in ("scores.csv", "scores.tsv.gz", "scores.parquet", "scores"):
        write_table(tmp_path / name, SCORES)
    write(tmp_path / "model", {"columns": "anomaly_score\n"})
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "data.parquet")
    others = {
        "model.mvad": b"damaged",
        "page": b"<!DOCTYPE html>\n<html>",
        "data.csv": b"x\nanomaly_score\n",
        "data.csv.gz": gzip.compress(b"x\n1\n"),
        "data.cut.gz": b"\x1f\x8b",
        "empty": b"",
    }
    for name, contents in others.items():
        (tmp_path / name).write_bytes(contents)
    (tmp_path / "data.html").symlink_to("data.csv")

    for kind, own in {SCORES_FILE: "scores", MODEL_FILE: "model", PAGE_FILE: "page"}.items():
        for path in tmp_path.iterdir():
            if path.name.startswith((own, "empty")):
                kind.check_place(path)
                continue
            with pytest.raises(ValueError, match=f"is not {kind.name}"), replacing(path, kind):
                pass


@pytest.mark.parametrize("draft", ["nameless", "named"])
def test_a_replaced_file_keeps_its_mode_and_the_process_its_handlers(tmp_path, monkeypatch, draft):
    if draft == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (path := tmp_path / "out").touch(0o600)
    mode, handler = path.stat().st_mode, signal.getsignal(signal.SIGTERM)
    with replacing(path, FileKind("a file", bool)) as file:
        file.write(b"new")
    assert [(p.read_text(), p.stat().st_mode) for p in tmp_path.iterdir()] == [("new", mode)]
    assert signal.getsignal(signal.SIGTERM) is handler


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's signals and nameless files")
@pytest.mark.parametrize(
    ("name", "draft"), [("SIGTERM", "named"), ("SIGUSR1", "named"), ("SIGKILL", "nameless")]
)
def test_a_signal_still_ends_the_process_and_leaves_no_draft(tmp_path, name, draft):
    (path := tmp_path / "out").write_text("earlier")
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED, path, name, draft], check=False)
    assert ended.returncode == -getattr(signal, name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
