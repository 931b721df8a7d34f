"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.encoders.tables import TableEncoder
from mvad_jax.data.files.output import write_table
from mvad_jax.data.frames import as_table

FRAME = pd.DataFrame(
    {
        "city": ["Oslo", "São Paulo", "Oslo", "Lima, Peru", "São Paulo", "Lima, Peru"],
        "cost": [1234.5, 87.25, -20.0, 1_500_000.0, 950.0, 12.5],
        "count": [3.0, 7.0, np.nan, 4.0, 4.0, 9.0],
        "day": pd.to_datetime(
            ["2024-01-02", "2024-01-05", "2024-01-13", "2024-02-01", "2024-03-04", "2024-03-30"]
        ),
    }
)
CLEAN = FRAME.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()


def saved(sep=",", **columns):
    return FRAME.assign(**columns).to_csv(index=False, sep=sep)


def costs(form, marks=""):
    return [
        form.format(cost).translate(dict(zip(b",.", marks, strict=False))) for cost in FRAME["cost"]
    ]


def lines(*rows):
    return "\n".join(rows) + "\n"


FORMS = {
    "semicolons": saved(";"),
    "tabs": saved("\t"),
    "bars": saved("|"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands commas": saved(cost=costs("{:,.2f}")),
    "thousands points": saved(";", cost=costs("{:,.2f}", ".,")),
    "thousands spaces": saved(";", cost=costs("{:,.2f}", "\N{NO-BREAK SPACE},")),
    "currency": saved(cost=costs("${:,.2f}")).replace("$-20.00", "($20.00)"),
    "exponents": saved(cost=costs("{:E}")),
    "byte-order mark": "\N{BYTE ORDER MARK}" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "blank rows": lines("", HEADER, "", *ROWS[:2], ",,,", "  ", ",", *ROWS[2:], "", ""),
    "title": lines("Costs, by city", "", HEADER, *ROWS),
    "padded title": lines("Costs,,,", "Exported,2024-04-01,,", ",,,", HEADER, *ROWS),
    "sep line": "sep=;\n" + saved(";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": lines(HEADER, *(f"{row}," for row in ROWS)),
    "trailing separator on header": lines(f"{HEADER},", *ROWS),
    "spaces": saved("\t")
    .replace("Lima, Peru", '"Lima, Peru"')
    .replace("\t", " , ")
    .replace("\n", "\n "),
    "letter case": CLEAN.upper().replace("OSLO", "oslo", 1),
    **{
        f"gap as {gap}": FRAME.to_csv(index=False, na_rep=gap)
        for gap in ("NA", "n/a", "NULL", "#DIV/0!", "-")
    },
    **{
        f"dates as {form}": FRAME.to_csv(index=False, date_format=form)
        for form in (
            *("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"),
            *("%Y-%m-%dT00:00:00Z", "%Y-%m-%d 05:30:00+05:30", "%m/%d/%Y 12:00 AM"),
        )
    },
}


@pytest.fixture
def read(tmp_path):
    def read(contents, name="table.csv", **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the table starts on line")
            return mv.read_table(tmp_path / name, **options)

    return read


def assert_clean(table):
    typed = read_training_table(table)
    assert_allclose(typed.numbers, FRAME[["cost", "count"]])
    assert_array_equal(typed.dates[0].astype("datetime64[s]"), FRAME["day"])
    clean = TableEncoder.fit(read_training_table(FRAME))
    expected = clean.encode(clean.read(FRAME))
    assert_array_equal(TableEncoder.fit(typed).encode(typed), expected)
    assert_array_equal(clean.encode(clean.read(table)), expected)


@pytest.mark.parametrize("form", FORMS)
def test_a_resaved_file_reads_as_the_clean_one(read, form):
    assert_clean(read(FORMS[form]))


def test_other_formats(read, tmp_path):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.CSV.gz"))
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_clean(read(FRAME.to_parquet(), "table.parquet"))
    assert_clean(
        read(FRAME.to_json(orient="records", lines=True, date_format="iso"), "table.jsonl")
    )
    FRAME.to_excel(tmp_path / "book.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(mv.read_table(tmp_path / "book.xlsx"))


@pytest.mark.parametrize(
    ("contents", "complaint", "remedy"),
    [
        (
            lines(HEADER, ",EUR,items,", *ROWS),
            "line 2 .* units.*skip_lines=.2",
            {"skip_lines": [2]},
        ),
        (CLEAN + "Total,1502264.25,27,\n", "line 8 .* totals.*skip_lines=.8", {"skip_lines": [8]}),
        (CLEAN + ",1502264.25,27,\n", "line 8 .* totals", {"skip_lines": [8]}),
        (lines(HEADER, *ROWS[:3], HEADER, *ROWS[3:]), "line 5 .* names again", {"skip_lines": [5]}),
        (CLEAN + "\nSource: our books\n", "line 9 has 1 cells", {"skip_lines": [9]}),
        (
            CLEAN.encode("cp1252"),
            "line 3 is not utf-8.*read_table's encoding",
            {"encoding": "cp1252"},
        ),
    ],
)
def test_a_doubt_names_the_line_and_the_option_that_settles_it(read, contents, complaint, remedy):
    with pytest.raises(ValueError, match=complaint):
        read(contents)
    assert_clean(read(contents, **remedy))


def test_a_row_that_only_looks_like_a_total_can_be_kept(read):
    assert len(read(CLEAN + "Total,5,5,2024-01-01\n", keep_lines=[8])) == 7


def test_a_file_without_names_is_not_read_as_if_it_had_them(read):
    with pytest.raises(ValueError, match=r"line 1 looks like data.*header_line=0"):
        read(lines(*ROWS))
    assert len(read(lines(*ROWS), header_line=0)) == 6
    assert read("2021,2022\n5,1\n3,4\n").names == ["2021", "2022"]


@pytest.mark.parametrize(
    ("cells", "option", "without", "under"),
    [
        (["1,234", "987", "2,500"], "decimal_comma", 1234, 1.234),
        (["1.234", "987", "2.500"], "decimal_comma", 1.234, 1234),
        (["01/02/1970", "03/02/1970", "03/03/1970"], "day_first", 86_400, 31 * 86_400),
    ],
)
def test_ambiguous_cells_need_the_users_word(read, cells, option, without, under):
    def first_value(**options):
        table = read(lines("x;y", *(f"{cell};1" for cell in cells)), **options)
        typed = read_training_table(table, {"x": "date" if option == "day_first" else "number"})
        return typed.dates[0][0] if option == "day_first" else typed.numbers[0, 0]

    with pytest.raises(ValueError, match=rf"'x': '{cells[0]}' \(line 2\).*{option}=True"):
        first_value()
    assert (first_value(**{option: False}), first_value(**{option: True})) == (without, under)


def test_one_row_reads_as_it_did_in_training(read):
    training = FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    layout = read_training_table(read(training)).layout
    row = layout.read(read("extra;day;count;COST;city\nx;01/02/1970;;1,234;007\n"))
    assert_array_equal(row.numbers, [[1.234, np.nan]])
    assert row.dates[0] == [31 * 86_400]
    with pytest.raises(ValueError, match=r"'cost' should hold numbers, not 'dear' \(line 2\)"):
        layout.read(read("day;count;cost;city\n;1;dear;Oslo\n"))


@pytest.mark.parametrize("contents", ["x\n1.5\n2.25\n", "x\n1,5\n2,25\n"])
def test_one_column(read, contents):
    assert read_training_table(read(contents)).numbers.tolist() == [[1.5], [2.25]]


def test_rows_know_their_lines(read):
    assert read('Title\n\na,b\n1,"x\ny"\n\n  \n2,z\n').lines.tolist() == [4, 8]


@pytest.mark.parametrize(
    ("contents", "name", "complaint"),
    [
        ("", "a.csv", "holds no table"),
        ('a,b\n1,x\n2,"y\n3,z\n', "a.csv", "quote on line 3 is never closed"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "a.csv", "line 3 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "a.csv", "line 4 has 2 cells.*keep_lines=.4"),
        ('a,b,c\n1,2,3\n4,"5\n6,7,8\n', "a.csv", "quote on line 3 is never closed"),
        ('[{"a": 1},\n{"a": }]', "a.json", "line 2 is not JSON"),
        ('[{"a": 1}, 2]', "a.json", "row 1 is not a JSON object"),
        ("[]", "a.json", "holds no table"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "a.csv.gz", "not a whole gzip file"),
        (CLEAN, "a.parquet", "Parquet"),
        (CLEAN, "a.xlsx", "not a readable workbook"),
        ('{"a": 1}\n{"a": \n', "a.jsonl", "line 2 is not JSON"),
    ],
)
def test_broken_files(read, contents, name, complaint):
    with pytest.raises(ValueError, match=complaint):
        read(contents, name)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_cells_come_back_as_written(read, tmp_path, name):
    table = read('code,long,text\n007,12345678901234567890123,"a ""b"",\nc"\n-1.50,-1e5,NA\n')
    write_table(tmp_path / name, table)
    assert mv.read_table(tmp_path / name).columns == table.columns


def test_no_formula_is_written(tmp_path):
    cells = ["=1+1", " @SUM(A1)", "-2+3", "+cmd|x", "-e1", "\t=1", "-5", "a;=1"]
    write_table(tmp_path / "out.csv", as_table({"=name": cells}))
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        *("'=name", "'=1+1", "' @SUM(A1)", "'-2+3", "'+cmd|x", "'-e1", '"\'\t=1"', "-5", '"a;=1"')
    ]


def test_past_a_limit_comes_a_refusal(read, monkeypatch):
    monkeypatch.setattr("mvad_jax.data.files.delimited.LONGEST_ROW", 2**20)
    monkeypatch.setattr("mvad_jax.data.columns.layout._MOST_CATEGORIES", 2)
    with pytest.raises(ValueError, match="row is past the limit of 1 MB"):
        read(lines("a,b", "1,x", "2," + "x" * 2**22, "3,y"))
    with pytest.raises(ValueError, match="'city' has 3 categories, past the limit of 2"):
        read_training_table(read(CLEAN))
    with pytest.raises(ValueError, match="200,001 columns is past the limit"):
        read_training_table(np.zeros((3, 200_001)))
