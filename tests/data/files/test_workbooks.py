import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import mvad_jax as mv
from mvad_jax.data.columns.layout import Layout, read_training_table


@pytest.mark.parametrize(
    ("form", "days"),
    [("[h]:mm:ss", [0.1, 0.25]), ("[h]:mm", [0.1, 9.5, -0.5]), ("h:mm:ss", [0.1, 1.5, 2])],
)
def test_durations_are_seconds(tmp_path, form, days):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column(
            0, 0, ["took", *days], book.add_format({"num_format": form})
        )
    table = mv.read_table(tmp_path / "book.xlsx")
    assert_allclose(read_training_table(table).numbers[:, 0] / 86_400, days)
    as_time_of_day = Layout(["took"], [], dates=["took"])  # The role that format 1 gave them.
    assert as_time_of_day.read(table[[0]]).dates[0] == 8640


def test_the_first_visible_sheet_with_cells_is_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        (chart := book.add_chart({"type": "line"})).add_series({"values": "=jobs!$A$2:$A$3"})
        book.add_chartsheet().set_chart(chart)
        lists, _, jobs = map(book.add_worksheet, ("lists", "blank", "jobs"))
        lists.write_column(0, 0, ["rate", 1, 2])
        lists.hide()
        jobs.write_column(0, 0, ["load", 3, 4])
    with pytest.warns(mv.DataWarning, match="read the sheet 'jobs'"):
        assert mv.read_table(tmp_path / "book.xlsx").names == ["load"]
    assert mv.read_table(tmp_path / "book.xlsx", sheet="lists").names == ["rate"]


@pytest.mark.parametrize("stray", ["Z1048576", "XFD1048576", "XFD2", "A5000"])
def test_a_far_cell_is_passed_over(tmp_path, stray):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        (sheet := book.add_worksheet()).write_column(1, 1, ["load", 3, 4])
        sheet.write(stray, "x")
    with pytest.warns(mv.DataWarning, match=f"far from the table: {stray}$"):
        table = mv.read_table(tmp_path / "book.xlsx")
    assert (table.names, table.lines.tolist()) == (["load"], [3, 4])


def test_cells_all_over_a_sheet_are_refused_before_they_take_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for at in range(100):
            sheet.write(at * 10_000, at * 50, 1)
    with pytest.raises(ValueError, match="reach row 890,001 and column 4,951"):
        mv.read_table(tmp_path / "book.xlsx")
