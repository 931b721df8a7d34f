"""Amounts and measurements give their values, on one scale. Codes do not."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.data.columns.layout import read_training_table

AMOUNTS = {
    ("5.00-", "7.25", "1,200.50+"): (-5, 7.25, 1200.5),
    ("(5.00 €)", "7.25 €", "(1.50) €", "2.5- EUR"): (-5, 7.25, -1.5, -2.5),
    ("(1,205.00)", "(7,000.25)"): (-1205, -7000.25),
    ("-5,00 EUR", "1.207,25 EUR", "EUR 3,-"): (-5, 1207.25, 3),
    ("-R$ 5,00", "R$ -7,25", "R$ 1.000,00"): (-5, -7.25, 1000),
    ("CHF 1'200.50", "CHF 5.-", "CHF-2.50"): (1200.5, 5, -2.5),
    ("1 200,50 kr.", "5 kr"): (1200.5, 5),
    ("Rs. 500", "Rs.1,20,000.50"): (500, 120_000.5),
    ("$1.2M", "$950K", "US$ 12", "$(3.50)"): (1.2e6, 9.5e5, 12, -3.5),
    ("1.2k", "950", "3M"): (1200, 950, 3e6),
    ("'-5.00 USD", "2.00 USD"): (-5, 2),
    ("5.00 DR", "7.25 CR", "$1.50Dr"): (-5, 7.25, -1.5),
    ("5.00 DR", "7.25"): (-5, 7.25),
    ("5.00 CR", "7.25"): (-5, 7.25),
    ("<0.5", "0.7", "1.25", "> 90", "3.5"): (0.5, 0.7, 1.25, 90, 3.5),
    ("70.1 kg", "68kg", "500 g", "100 LBS", "71"): (70.1, 68, 0.5, 45.359237, 71),
    ("1.250 kg", "2.125 kg"): (1.25, 2.125),
    ("20.5 °C", "-4°C", "212 °F", "273.15 K"): (20.5, -4, 100, 0),
    ("3.3V", "5V", "500 mV"): (3.3, 5, 0.5),
    ("12 A", "7 A"): (12, 7),
    ("5.2 mmol/L", "4.8 mmol/l"): (5.2, 4.8),
    ("80 m²", "1 ha", "95.5 m²"): (80, 1e4, 95.5),
    ("1 item", "2 items"): (1, 2),
    ("5m", "7m", "30s", "1h 30m", "250ms"): (300, 420, 30, 5400, 0.25),
    ("0 days 02:00:00", "-1 days +23:00:00", "2 days, 0:00:01.5"): (7200, -3600, 172_801.5),
    ("2:00:00", "51:00:30", "PT1H30M"): (7200, 183_630, 5400),
}
CODES = [
    ("12A", "14A", "7A"),
    ("12A", "12B", "3C", "4F"),
    ("12 A", "12 B", "3 C", "4 F"),
    ("A4", "A3", "A5"),
    ("R12", "R22"),
    ("1st", "2nd", "3rd", "4th"),
    ("3rd", "23rd"),
    ("3G", "4G", "5G"),
    ("4K", "8K"),
    ("CAD-101", "CAD-102"),
    ("INV 1001", "INV 1002"),
    ("12 Main St", "3 Oak St"),
    ("2.0T", "1.8TDI", "1.6GTI"),
    ("<50", ">50"),
    ("18-25", "26-35"),
    ("1.2.3", "1.2.4"),
]


@pytest.mark.parametrize("cells", AMOUNTS, ids=str)
def test_amounts_have_their_values_together_and_alone(cells):
    typed = read_training_table({"x": cells * 2})
    assert_allclose(typed.numbers[:, 0], AMOUNTS[cells] * 2, atol=1e-9)
    alone = [typed.layout.read({"x": cell}).numbers[0, 0] for cell in cells]
    assert_allclose(alone, AMOUNTS[cells], atol=1e-9)


@pytest.mark.parametrize("cells", CODES, ids=str)
def test_codes_stay_categories(cells):
    assert read_training_table({"x": cells * 3}).layout.categories == ["x"]


@pytest.mark.parametrize(("usual", "odd"), [("{}", "12A"), ("{}", "5 or so"), ("{} EUR", "5 JPY")])
def test_a_stray_code_or_currency_is_missing_and_reported(usual, odd):
    with pytest.warns(mv.DataWarning, match=f"1 cell is not a number.*'{odd}'"):
        typed = read_training_table({"x": [*map(usual.format, np.arange(30) % 7), odd]})
    assert_array_equal(typed.numbers[-2:, 0], [1, np.nan])


def test_later_rows_are_brought_to_the_training_unit():
    layout = read_training_table({"x": ["1.5 h", "2 h"]}).layout
    assert layout.read({"x": "30 min"}).numbers == 0.5
    assert layout.read({"x": pd.Timedelta(days=1)}).numbers == 24
    with pytest.raises(ValueError, match="should hold numbers in h, not '3 kg'"):
        layout.read({"x": "3 kg"})
    typed = read_training_table({"x": pd.to_timedelta([1, 5], "s")}).layout
    assert typed.read({"x": "2 min"}).numbers == 120


def test_currencies_each_get_a_column():
    typed = read_training_table({"x": ["5.50 EUR", "€7", "¥900", "800 JPY", "6"] * 2})
    assert typed.layout.numbers == ["x (EUR)", "x (JPY)"]
    assert_array_equal(typed.numbers[1:4], [[7, np.nan], [np.nan, 900], [np.nan, 800]])
    assert_array_equal(typed.layout.read({"x": "¥5"}).numbers, [[np.nan, 5]])


def test_so_do_units_that_do_not_convert():
    typed = read_training_table({"x": ["5.2 mmol/L", "4.9 mmol/L", "95 mg/dL"] * 2})
    assert typed.layout.numbers == ["x (mmol/l)", "x (mg/dl)"]


def test_a_layout_of_format_1_reads_cells_as_it_did():
    layout = dataclasses.replace(read_training_table({"x": [1.5, 2]}).layout, denominations=None)
    with pytest.warns(mv.DataWarning, match="2 cells are not a number"):
        typed = layout.read({"x": ["$5", "€6", "7 %", "($8.00)", "5.00-", "3 kg"]})
    assert_array_equal(typed.numbers[:, 0], [5, 6, 7, -8, np.nan, np.nan])
