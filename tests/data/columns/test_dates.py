import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mvad_jax as mv
from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.files.output import write_table

MOMENTS = pd.to_datetime(["2024-01-05 07:08:09", "2024-02-29 23:59:58", "2024-11-17 12:00:00"])


def seconds(moments):
    return (moments - pd.Timestamp(0)).total_seconds()


@pytest.mark.parametrize(
    ("form", "ahead"),
    [
        ("%Y%m%dT%H%M%SZ", 0),
        ("%Y%m%dT%H%M%S.250+0100", 3600.25 - 0.5),
        ("%Y%m%d_%H%M%S", 0),
        ("%Y-%m-%d_%H-%M-%S", 0),
        ("%Y-%m-%d %H:%M:%S,500", -0.5),
        ("%Y:%m:%d %H:%M:%S", 0),
        ("%d/%b/%Y:%H:%M:%S -0700", -7 * 3600),
        ("[%d/%b/%Y:%H:%M:%S +0000]", 0),
        ("%a %b %e %H:%M:%S %Y", 0),
        ("[%a %b %d %H:%M:%S.500000 %Y]", -0.5),
        ("%a %b %d %H:%M:%S PST %Y", -8 * 3600),
        ("%a %b %d %H:%M:%S +0100 %Y", 3600),
        ("%a, %d %b %Y %H:%M:%S GMT", 0),
        ("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)", 3600),
        ("%Y-%m-%d %H:%M:%S +0200 CEST", 7200),
        ("%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]", 3600),
        ("%d-%b-%y %I.%M.%S.000000 %p", 0),
    ],
)
def test_timestamps(form, ahead):
    typed = read_training_table({"when": MOMENTS.strftime(form)})
    assert_array_equal(typed.dates[0], seconds(MOMENTS) - ahead)


def test_a_timestamp_without_its_year_is_a_time_of_day():
    typed = read_training_table({"when": MOMENTS.strftime("%b %e %H:%M:%S")})
    assert_array_equal(typed.dates[0], seconds(MOMENTS) % 86_400)


def test_iso_weeks():
    days = pd.date_range("2019-12-25", periods=800, freq="3D")
    typed = read_training_table({"when": days.strftime("%G-W%V-%u")})
    assert_array_equal(typed.dates[0], seconds(days))


@pytest.mark.parametrize("frequency", ["Q", "M", "W", "D", "h"])
def test_periods_are_their_starts_in_a_frame_and_in_any_file(tmp_path, frequency):
    frame = pd.DataFrame({"when": pd.period_range("2022-01-03", periods=30, freq=frequency)})
    frame.to_parquet(tmp_path / "in.parquet")
    write_table(tmp_path / "out.csv", table := mv.read_table(tmp_path / "in.parquet"))
    assert (tmp_path / "out.csv").read_text() == frame.to_csv(index=False)
    for data in (frame, table, mv.read_table(tmp_path / "out.csv")):
        assert_array_equal(
            read_training_table(data).dates[0], seconds(pd.Index(frame["when"].dt.start_time))
        )


def test_periods_are_known_before_pandas_is_imported(tmp_path):
    periods = pd.period_range("2022-01", periods=3, freq="M")
    pd.DataFrame({"when": periods}).to_parquet(tmp_path / "in.parquet")
    source = (
        "from mvad_jax.data.opening import read_table as r; print(r('in.parquet').columns[0].type)"
    )
    source = source.replace("in.parquet", (tmp_path / "in.parquet").as_posix())
    assert b"pandas.period" in subprocess.check_output([sys.executable, "-c", source])
