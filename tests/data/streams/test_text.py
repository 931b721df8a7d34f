import gzip

import pytest

import mvad_jax as mv
from mvad_jax.data.streams.blocks import joined

ROWS = "".join(f'{n};{n * n % 7},5;"say ""{n}"";\n\n on";\n' for n in range(40))
TEXTS = {
    "quoted line breaks": ("n;size;note;\n" + ROWS, {}),
    "windows": ("\ufeffn;size;note;\r\n" + ROWS.replace("\n", "\r\n") + "\r\n;;;\r\n", {}),
    "a late cell without a name": ("n;size;note;\n" + ROWS + "40;1;x;late", {}),
    "inches": ("n,part\n" + '1,3" pipe\n2, "a,\nb"\n' * 30, {}),
    "no header": ("\ufeff" + "1,2\r3,5\r" * 30, {"header_line": 0}),
    "skipped": ("a,b\n" + "1,2\n" * 30 + '"open\n' + "3,4\n" * 30, {"skip_lines": [32]}),
    "utf-16": ("a\tb\n" + "1\té\n" * 30, {"encoding": "utf-16"}),
}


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
