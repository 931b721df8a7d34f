import gzip
import json

import pytest

import mvad_jax as mv
from mvad_jax.cli import main
from mvad_jax.data.streams.blocks import joined

ROWS = "".join(f'{n};{n * n % 7},5;"say ""{n}"";\n\n on";\n' for n in range(40))
TEXTS = {
    "quoted line breaks": ("n;size;note;\n" + ROWS, {}),
    "windows": ("\ufeffn;size;note;\r\n" + ROWS.replace("\n", "\r\n") + "\r\n;;;\r\n", {}),
    "a late cell without a name": ("n;size;note;\n" + ROWS + "40;1;x;late", {}),
    "inches": ("n,part\n" + '1,3" pipe\n2, "a,\nb"\n' * 30, {}),
    "no header": ("\ufeff" + "1,2\r3,5\r" * 30, {"header_line": 0}),
    "skipped": ("a,b\n" + "1,2\n" * 30 + '"open\n' + "3,4\n" * 30, {"skip_lines": [32]}),
    "short rows": ("a,b,c\n" + '1,"x\ny"\n2\n3,z,4\n' * 30, {}),
    "aligned": (" a  part      c\n" + ' 1  3" pipe   2\n 4            5\n' * 30, {}),
    "row names": ('"a" "b"\n' + "".join(f'"{n}" 5 "x y"\n' for n in range(60)), {}),
    "utf-16": ("a\tb\n" + "1\té\n" * 30, {"encoding": "utf-16"}),
}


@pytest.mark.filterwarnings("ignore:the cells that short rows")
@pytest.mark.parametrize("ending", ["csv", "csv.gz"])
@pytest.mark.parametrize("case", TEXTS)
def test_blocks_add_up_to_the_table_that_is_read_whole(tmp_path, case, ending):
    (text, options), path = TEXTS[case], tmp_path / f"rows.{ending}"
    data = text.encode(options.get("encoding", "utf-8"))
    path.write_bytes(gzip.compress(data) if ending.endswith("gz") else data)
    whole = mv.read_table(path, **options)
    assert not mv.stream(path, memory=500, **options).fits
    assert mv.stream(path, **options).fits
    stream = mv.stream(path, memory=128 * 45, **options)
    blocks = joined([block for _, block in stream.blocks()])
    assert (blocks.names, blocks.columns) == (whole.names, whole.columns)
    assert blocks.lines.tolist() == whole.lines.tolist()
    assert stream.place(25) == whole.place(25)


@pytest.mark.parametrize(
    ("late", "complaint"),
    [
        (b"1,2,3\n", "line 202 has 3 cells"),
        (b'1,"2\n', "quote on line 202 is never closed"),
        (b"a,b\n", "line 202 looks like the column names again"),
        (b"1,caf\xe9\n", r"1,caf\\xe9' is not utf-8"),
    ],
)
def test_a_fault_far_into_the_file_is_placed(tmp_path, late, complaint):
    (tmp_path / "rows.csv").write_bytes(b"a,b\n" + b"1,2\n" * 200 + late + b"3,4\n" * 50)
    with pytest.raises(ValueError, match=complaint):
        len(mv.stream(tmp_path / "rows.csv", memory=128 * 60))


def assert_streams_as_whole(path, memory):
    whole, stream = mv.read_table(path), mv.stream(path, memory=memory)
    assert mv.stream(path).fits
    assert not stream.fits
    blocks = joined([block for _, block in stream.blocks()])
    assert (blocks.names, blocks.columns) == (whole.names, whole.columns)
    assert stream.place(len(whole) - 1) == whole.place(len(whole) - 1)
    return whole


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json"])
def test_json_lines_whose_keys_and_types_change_late(tmp_path, name):
    records = [{"n": n, "use": {"cpu": n}} for n in range(200)]
    records += [{"n": 0.5, "use": {"cpu": "high", "disk": 2}, "late": "x"}]
    (tmp_path / name).write_text("\n\n".join(map(json.dumps, records)))
    whole = assert_streams_as_whole(tmp_path / name, 128 * 100)
    assert (whole.names, whole.place(200)) == (["n", "use", "late"], "line 401")
    assert whole.columns[1][3].as_py() == {"cpu": "3", "disk": None}


def test_a_folder_of_csv_files(tmp_path, capsys):
    (tmp_path / "site=7").mkdir()
    (tmp_path / "part-2.csv").write_text("a,b\n" + "1,x\n" * 50)
    (tmp_path / "part-3.csv").write_text("a,b\n")
    (tmp_path / "part-4.csv").touch()
    (tmp_path / "part-10.csv.gz").write_bytes(gzip.compress(b"b;a\n" + b"y;2\n" * 50))
    (tmp_path / "site=7" / "more.csv").write_text("a,b\n3,z\n")
    (tmp_path / "README.txt").write_text("Our exports")
    whole = assert_streams_as_whole(tmp_path, 2000)
    assert [column.to_pylist() for column in whole.columns] == [
        ["1"] * 50 + ["2"] * 50 + ["3"],
        ["x"] * 50 + ["y"] * 50 + ["z"],
        [None] * 100 + [7],
    ]
    assert whole.place(51) == "line 3 of part-10.csv.gz"
    assert main(["detect", str(tmp_path), "-o", str(tmp_path / "scores.csv")]) == 1
    assert "would be read as a part" in capsys.readouterr().err

    (tmp_path / "rates.csv").write_text("a,rate\n1,2\n")
    with pytest.raises(ValueError, match=r"one of part-2\.csv and rates\.csv has 'b', 'rate'"):
        mv.read_table(tmp_path)
    (tmp_path / "rates.csv").write_text("a,b\n1,2\n1,2\n1,2,3\n")
    with pytest.raises(ValueError, match=r"rates\.csv: line 4 has 3 cells"):
        len(mv.stream(tmp_path))


def test_a_folder_of_json_files(tmp_path):
    (tmp_path / "1.json").write_text(json.dumps([{"a": n} for n in range(50)], indent=1))
    (tmp_path / "2.json").write_text(json.dumps({"rows": [{"a": 0.5, "b": "x"}]}))
    whole = assert_streams_as_whole(tmp_path, 2000)
    assert [column[-2:].to_pylist() for column in whole.columns] == [[49, 0.5], [None, "x"]]
