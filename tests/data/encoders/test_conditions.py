import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mvad_jax.data.encoders.conditions import Conditions


@pytest.mark.parametrize("form", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_any_column_type_is_read_and_a_gap_is_unknown(form):
    conditions = Conditions.fit(form(["pump", "fan", "pump"]), 3)
    assert conditions.values == ["fan", "pump"]
    assert conditions.encode(form(["pump", None, "fan"]), 3).tolist() == [1, -1, 0]


def test_a_number_matches_however_it_is_written():
    conditions = Conditions.fit(np.array([10, 3, 3], np.uint8), 3)
    assert conditions.encode(["3", 10.0, np.nan, 3], 4).tolist() == [0, 1, -1, 0]
    assert conditions.encode(10, 2).tolist() == [1, 1]
    assert conditions.encode([], 0).tolist() == []


def test_errors_name_the_value():
    with pytest.raises(ValueError, match=r"'valve' was not seen in training.*'fan', 'pump'"):
        Conditions(["fan", "pump"]).encode(["fan", "valve"], 2)
    with pytest.raises(ValueError, match=r"such as frame\['machine'\]"):
        Conditions.fit("machine", 2)
    with pytest.raises(ValueError, match="missing in row 1"):
        Conditions.fit([1.0, np.nan], 2)
    with pytest.raises(ValueError, match=r"each of the 3 rows.*\(2,\)"):
        Conditions.fit([1, 2], 3)
    with pytest.raises(ValueError, match="100 different values in 100 rows"):
        Conditions.fit(np.linspace(0, 1, 100), 100)
