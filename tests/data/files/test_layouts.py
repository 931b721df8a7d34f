"""Where the names and cells of a text file lie."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

import mvad_jax as mv
from mvad_jax.data.columns.layout import Layout, read_training_table

pytestmark = pytest.mark.filterwarnings("ignore:the (table starts on line|cells that short rows)")

VALUES = np.random.default_rng(0).normal(50, 30, size=(12, 3)).round(2)
FRAME = pd.DataFrame(VALUES, np.arange(12) ** 2, ["load", "heat", "hum"])
CLEAN = FRAME.to_csv(index=False)
ALIGNED = FRAME.to_string(index=False)


@pytest.fixture
def read(tmp_path):
    def read(contents, name="table.txt", **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return mv.read_table(tmp_path / name, **options)

    return read


def cells(table):
    return [list(row) for row in zip(*(c.to_pylist() for c in table.columns), strict=True)]


def assert_clean(table):
    typed = read_training_table(table)
    assert typed.layout.used == list(FRAME)
    assert_array_equal(typed.numbers, VALUES)
    assert_array_equal(typed.layout.read(VALUES).numbers, VALUES)
    assert_array_equal(read_training_table(VALUES).layout.read(table).numbers, VALUES)


FORMS = {
    "R": FRAME.to_csv(sep=" ", index_label=False, quoting=2),
    "R with tabs": FRAME.to_csv(sep="\t", index_label=False),
    "R with trailing commas": FRAME.to_csv(index_label=False, lineterminator=",\n"),
    "R under a title": "Our rig\n\n" + FRAME.to_csv(index_label=False),
    "R with decimal commas": FRAME.to_csv(sep=";", index_label=False, decimal=","),
    "R with words for labels": FRAME.rename("car {}".format).to_csv(sep=" ", index_label=False),
    "pandas index": FRAME.to_csv(),
    "single spaces": FRAME.to_csv(sep=" ", index=False),
    "NumPy": "# " + FRAME.to_csv(sep=" ", index=False),
    "aligned": ALIGNED,
    "aligned with an index": FRAME.to_string(),
    "aligned with decimal commas": FRAME.to_string(index=False, decimal=","),
    "aligned under a title": "The rig\n\n" + ALIGNED.replace("\n", "\n----- ----- -----\n", 1),
    "aligned to the left": "".join(
        f"{a:<9}{b:<9}{c:<9}\r\n" for a, b, c in [list(FRAME), *VALUES.tolist()]
    ),
    "preamble with numbers": "Logger,X200,4711\nInterval,10,s\n" + CLEAN,
    "preamble and a blank": "Logger,X200,v2\nSite,North,roof\n\n" + CLEAN,
    "preamble of comments": "# Logger,X200,new\n# Site,North,roof\n" + CLEAN,
    "preamble wider than the table": "TOA5,Roof,CR1000,Std,Table\n" + CLEAN,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_layout_reads_as_the_clean_file(read, form):
    assert_clean(read(FORMS[form]))


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_as_pandas_writes_it(read, orient):
    assert_clean(read(FRAME.to_json(orient=orient, indent=1), "table.json"))


def test_json_records_under_a_key(read):
    rows = FRAME.to_json(orient="records")
    assert_clean(read(f'{{"count": 12, "page": {{"rows": {rows}}}}}', "table.json"))
    assert cells(read('{"load": 1, "use": {"cpu": 2}}', "one.json")) == [[1, {"cpu": 2}]]
    assert cells(read('[["a", "b"], [1, 2]]', "lists.json")) == [[1, 2]]
    both = f'{{"users": [{{"n": 1}}], "rows": {rows}}}'
    with pytest.raises(ValueError, match="read_table's sheet chooses from users, rows"):
        read(both, "table.json")
    assert_clean(read(both, "table.json", sheet="rows"))


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.rename_axis("run"), FRAME.set_index([VALUES[:, 0], FRAME.index])]
)
def test_a_stored_index_is_no_feature(read, frame):
    assert_clean(table := read(frame.to_parquet(), "table.parquet"))
    assert_clean(pa.table(frame))
    stated = read_training_table(table, {table.names[3]: "number"})
    assert stated.layout.numbers == table.names[:4]


def test_layouts_of_format_1_find_their_columns(read):
    names = [*FRAME, "__index_level_0__"]
    typed = Layout(names, names).read(read(FRAME.to_parquet(), "table.parquet"))
    assert_array_equal(typed.numbers, np.c_[VALUES, FRAME.index])
    shifted = [*FRAME, "column 4"]
    typed = Layout(shifted, shifted[1:]).read(read(FORMS["R with tabs"]))
    assert_array_equal(typed.numbers, VALUES)


@pytest.mark.parametrize("preamble", ["Logger,X200,v2\n", "Logger,X200,v2\nSerial,4711,new\n"])
def test_a_preamble_that_could_be_the_names_needs_the_users_word(read, preamble):
    line = preamble.count("\n") + 1
    with pytest.raises(ValueError, match=f"names may be on line 1 or {line}.*header_line=N"):
        read(preamble + CLEAN)
    assert_clean(read(preamble + CLEAN, header_line=line))


def test_a_preamble_of_pairs_above_two_columns(read):
    table = "sensor,heat\n" + "A,2.5\nB,3.5\n" * 4
    assert read("Serial,12345\nInterval,10\n" + table).names == ["sensor", "heat"]
    with pytest.raises(ValueError, match="names may be on line 1 or 3"):
        read("Device,TL-200\nSerial,12345\n" + table)
    assert len(read(table.replace("2.5", "ERROR", 1))) == 8


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ('"a" "b"\n"7" 1.5 2\n', [["7", "1.5", "2"]]),
        ('"a" "b"\n"1" "x y" "\\"p"\n"2" "z" NA\n', [["1", "x y", '"p'], ["2", "z", "NA"]]),
        ("a b c\n1  3\n4 5 6\n7  9\n", [["1", "", "3"], ["4", "5", "6"], ["7", "", "9"]]),
        ("a;b;c\n1,5;2,5\n3,5;4\n", [["1,5", "2,5", ""], ["3,5", "4", ""]]),
    ],
)
def test_short_files(read, contents, expected):
    assert cells(read(contents)) == expected


def test_repeated_names_are_numbered_everywhere(read, tmp_path):
    frame = pd.DataFrame(VALUES, columns=["a", "b", "a"])
    pyarrow.parquet.write_table(pa.table([*VALUES.T], list(frame)), tmp_path / "a.parquet")
    stream = mv.stream(tmp_path / "a.parquet")
    assert stream.column("a.1").to_pylist() == VALUES[:, 2].tolist()
    for data in (frame, read(frame.to_csv(index=False)), stream.whole(), stream[:]):
        typed = read_training_table(data)
        assert typed.layout.used == ["a", "b", "a.1"]
        assert_array_equal(typed.numbers, VALUES)


def test_aligned_cells_may_be_empty_or_hold_spaces(read):
    table = read(
        "            started  city      unit price  n\n"
        "2024-01-01 10:00:00  New York         1.5  3\n"
        "2024-01-02 11:00:00  Oslo                  4\n"
        "2024-01-03 12:00:00                  22.5  5\n"
    )
    assert table.names == ["started", "city", "unit price", "n"]
    assert cells(table) == [
        ["2024-01-01 10:00:00", "New York", "1.5", "3"],
        ["2024-01-02 11:00:00", "Oslo", "", "4"],
        ["2024-01-03 12:00:00", "", "22.5", "5"],
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["full name", "Ada King", "Al Roy"],
        ["city", "New York", "Los Angeles"],
        ["weight", "70 kg", "68 kg"],
        ["net weight", "70 kg", "68 kg"],
        ["unit price", "1 200", "950", "875"],
        ["start time", "2024-01-01 10:00", "2024-01-02 11:00"],
    ],
)
def test_one_column_with_spaces_stays_one(read, lines):
    assert cells(read("\n".join(lines))) == [[line] for line in lines[1:]]


@pytest.mark.parametrize(
    "rows",
    [
        [["1", "2", "3"], ["4", "5", ""], ["6", "", ""], ["7", "8", "9"]],
        [["1", "2", ""]] * 150 + [["3", "4", "late"]],
        [["New York", "", ""]] * 9 + [["Oslo", "1", "2"]] * 2 + [["Lima", "", ""]],
    ],
)
def test_rows_may_leave_off_their_last_cells(read, rows):
    with pytest.warns(mv.DataWarning, match="short rows leave off"):
        table = read("a,b,c\n" + "".join(",".join(row).rstrip(",") + "\n" for row in rows))
    assert (table.names, cells(table)) == (["a", "b", "c"], rows)
    assert table.lines.tolist() == list(range(2, len(rows) + 2))


@pytest.mark.parametrize(
    "top",
    [
        "site,2021,2022\nOslo,late,lost\n",
        "site,10m wind,heat\n,m/s,degC\n",
        "site,load,load\n,kg,lb\n",
    ],
)
def test_words_below_the_names_do_not_take_their_place(read, top):
    contents = top + "Oslo,1.5,2.5\n" * 9
    with pytest.raises(ValueError, match="line 2 looks like a row of units"):
        read(contents)
    assert read(contents, keep_lines=[2]).names[0] == "site"
