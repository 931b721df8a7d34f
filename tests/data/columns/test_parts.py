"""Records and vectors in a column are columns, however they come."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

import mvad_jax as mv
from mvad_jax.cli import main
from mvad_jax.data.columns.layout import Layout, read_training_table
from mvad_jax.data.frames import as_table

VALUES = np.random.default_rng(0).normal(size=(40, 4)).round(3)
RECORDS = [
    {"load": a, "use": {"cpu": b, "user": {"mail": f"{b}@example.org"}}, "code": [c, d]}
    for a, b, c, d in VALUES.tolist()
]
FRAME = pd.DataFrame(RECORDS)


@pytest.mark.parametrize(
    "data",
    [
        RECORDS,
        FRAME,
        pl.DataFrame(RECORDS).cast({"code": pl.Array(pl.Float64, 2)}),
        FRAME.map(json.dumps),
        FRAME.assign(code=VALUES[:, 2:].astype(str).tolist()),
        FRAME.assign(code=list(VALUES[:, 2:])).map(str),
        FRAME.to_dict("list") | {"code": VALUES[:, 2:]},
    ],
    ids=["records", "pandas", "polars", "JSON in cells", "texts", "printed", "matrix"],
)
def test_parts_are_columns(data):
    typed = read_training_table(data)
    assert typed.layout.used == ["load", "use.cpu", "code[0]", "code[1]"]
    assert typed.layout.left_out == {"use.user.mail": "identifier"}
    assert_array_equal(typed.numbers, VALUES)
    assert_array_equal(typed.layout.read(RECORDS[3]).numbers, VALUES[3:4])
    assert_array_equal(typed.layout.read(pd.json_normalize(RECORDS)).numbers, VALUES)


def test_what_a_later_record_lacks_is_missing():
    layout = read_training_table(RECORDS).layout
    for use in ({"disk": 1}, {}, None):
        row = layout.read({"load": 1, "use": use, "code": None})
        assert_array_equal(row.numbers, [[1, np.nan, np.nan, np.nan]])
    with pytest.warns(mv.DataWarning, match="not vectors of 2 numbers .* row 1"):
        rows = layout.read([RECORDS[0], RECORDS[1] | {"code": [1, 2, 3]}])
    assert_array_equal(rows.numbers[:, 2], [VALUES[0, 2], np.nan])
    with pytest.raises(ValueError, match="'code' should hold vectors of 2 numbers"):
        layout.read(RECORDS[0] | {"code": [1]})


def test_a_vector_alone_is_one_record():
    layout = read_training_table({"code": list(VALUES)}).layout
    assert_array_equal(layout.read({"code": VALUES[0]}).numbers, VALUES[:1])
    assert_array_equal(layout.read({"code": VALUES[:4]}).numbers, VALUES[:4])


def test_a_word_in_one_record_leaves_the_others_numbers():
    with pytest.warns(mv.DataWarning, match=r"'use\.cpu'.*'down'"):
        typed = read_training_table([*RECORDS, RECORDS[0] | {"use": {"cpu": "down"}}])
    assert_array_equal(typed.numbers[:, 1], [*VALUES[:, 1], np.nan])


def test_maps_are_records_and_other_lists_stay_whole():
    use = pa.array([[("cpu", 1.5)], [("cpu", 2.5)]] * 3, pa.map_(pa.string(), pa.float64()))
    table = pa.table({"use": use, "tags": [["a"], ["b"]] * 3, "sizes": [[1], [1, 2]] * 3})
    layout = read_training_table(table).layout
    assert (layout.numbers, layout.categories) == (["use.cpu"], ["tags", "sizes"])


def test_a_type_may_be_stated_for_a_column_or_for_a_part():
    layout = read_training_table(RECORDS, {"code": "ignore", "use.user": "ignore"}).layout
    assert layout.left_out == {"code": "as asked", "use.user.mail": "as asked"}


def test_a_layout_of_format_1_keeps_a_record_whole():
    typed = Layout(["use"], [], ["use"]).read({"use": {"cpu": 1}})
    assert typed.categories[0].texts.to_pylist() == ["{'cpu': 1}"]


def test_the_command_takes_parts_with_times_that_python_cannot_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    never = pa.array([253_402_300_800 * 10**6] * 40, pa.timestamp("us"))
    lease = pa.StructArray.from_arrays([never, pa.array(VALUES[:, 0] ** 2)], ["until", "rent"])
    table = pa.table(FRAME).append_column("lease", lease).append_column("end", never)
    pyarrow.parquet.write_table(table, "in.parquet")
    options = "--method gde --ignore use.user -o out.csv --report page.html"
    assert main(["detect", "in.parquet", *options.split()]) == 0
    assert "'until': '10000-01-01T00:00:00" in (tmp_path / "out.csv").read_text()
    assert "lease.rent" in (page := (tmp_path / "page.html").read_text())
    assert "@example.org" not in page
    assert mv.read_table("out.csv").names[:5] == as_table(table).names
