import datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import mvad_jax as mv
from mvad_jax.data.opening import names_dataset
from mvad_jax.data.streams.blocks import joined

SALES = pd.DataFrame(
    {
        "amount": np.arange(12) / 2,
        "shop": ["a/b c", "north", None] * 4,
        "month": np.repeat([2, 10, 11], 4),
    }
)


def cells(table):
    return {name: c.to_pylist() for name, c in zip(table.names, table.columns, strict=True)}


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=3)


def by_duckdb(folder):
    with duckdb.connect() as database:
        database.register("sales", pa.table(SALES))
        database.execute(f"COPY sales TO '{folder}' (FORMAT parquet, PARTITION_BY (month, shop))")


@pytest.mark.parametrize(
    "writer",
    [
        lambda folder: SALES.to_parquet(folder, partition_cols=["month", "shop"]),
        lambda folder: pl.from_pandas(SALES).write_parquet(folder, partition_by=["month", "shop"]),
        by_duckdb,
    ],
    ids=["pandas", "polars", "duckdb"],
)
def test_partitions_come_back_as_columns(tmp_path, writer):
    writer(tmp_path / "sales")
    found = cells(mv.read_table(tmp_path / "sales"))
    assert found["month"] == [2] * 4 + [10] * 4 + [11] * 4
    rows = sorted(zip(found["amount"], found["shop"], strict=True))
    assert rows == list(zip(SALES["amount"], ["a/b c", "north", None] * 4, strict=True))


def test_markers_and_unfinished_work_are_passed_over(tmp_path):
    late = datetime.datetime(9999, 12, 31)
    for number, name in enumerate(["part-2-c000.snappy.parquet", "part-10.parquet", "x/000000_0"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"n": [number], "until": [late]}), tmp_path / name, flavor="spark")
    write(tmp_path / "_temporary/0/part-3.parquet", n=[99])
    write(tmp_path / "part-0.parquet", n=pa.array([], pa.string()))
    for name in ("_SUCCESS", "_metadata", ".part-10.parquet.crc", "README", "notes.txt"):
        (tmp_path / name).write_text("other")
    Image.new("L", (2, 2)).save(tmp_path / "chart.png")
    assert cells(mv.read_table(tmp_path)) == {"n": [0, 1, 2], "until": [late] * 3}


def test_linked_folders_are_followed_once(tmp_path):
    write(tmp_path / "elsewhere/0.parquet", n=[2])
    write(tmp_path / "rows/day=1/0.parquet", n=[1])
    (tmp_path / "rows/day=2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "rows/day=1/up").symlink_to(tmp_path / "rows")
    assert cells(mv.read_table(tmp_path / "rows")) == {"n": [1, 2], "day": [1, 2]}


def test_a_folder_of_mostly_images_is_images(tmp_path):
    write(tmp_path / "metadata.parquet", n=[1])
    for name in "ab":
        Image.new("L", (2, 2)).save(tmp_path / f"{name}.png")
    assert names_dataset(tmp_path)


def test_parts_that_differ_lose_no_cell(tmp_path):
    kind = pa.array(["x"]).dictionary_encode()
    write(tmp_path / "a.parquet", size=[1], code=[7], note=[None], kind=kind)
    write(tmp_path / "b.parquet", kind=["y"], note=["late"], code=["7b"], size=[2.5], new=[True])
    expected = {
        "size": [1, 2.5],
        "code": ["7", "7b"],
        "note": [None, "late"],
        "kind": ["x", "y"],
        "new": [None, True],
    }
    with pytest.warns(mv.DataWarning, match="only some .* 'new'"):
        stream = mv.stream(tmp_path, memory=1)
    assert cells(stream.whole()) == cells(joined([b for _, b in stream.blocks()])) == expected
    assert stream.column("new").to_pylist() == [None, True]


def test_any_rows_can_be_read_across_parts_and_row_groups(tmp_path):
    for part in range(3):
        write(tmp_path / f"day={part}/0.parquet", n=np.arange(10) + 10 * part)
    stream = mv.stream(tmp_path, memory=4000)
    assert len(stream) == 30
    assert stream.block_rows < 4
    assert cells(stream[[29, 4, 5, 4, -20]]) == {"n": [29, 4, 5, 4, 10], "day": [2, 0, 0, 0, 1]}
    assert cells(stream[np.arange(30) % 7 == 0])["n"] == [0, 7, 14, 21, 28]
    assert stream[8:13].place(3) == "row 11"
    assert stream.column("DAY").to_pylist() == [0] * 10 + [1] * 10 + [2] * 10
    assert [len(block) for _, block in stream.blocks(7)] == [7, 7, 7, 7, 2]
    with pytest.raises(IndexError, match="only 30 rows"):
        stream[[30]]


def test_text_that_is_stored_once_counts_for_every_row(tmp_path):
    pq.write_table(pa.table({"page": ["x" * 10_000] * 500}), tmp_path / "pages.parquet")
    assert not mv.stream(tmp_path / "pages.parquet", memory=1e6).fits


def test_a_damaged_part_and_a_table_with_a_log_are_refused(tmp_path):
    write(tmp_path / "a.parquet", n=[1])
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"cannot read b\.parquet as Parquet"):
        mv.read_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        mv.read_table(tmp_path)
