import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import mvad_jax as mv
from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.encoders.cellwise.encoder import CellEncoder
from mvad_jax.data.encoders.cellwise.scarcity import SUSPECT
from mvad_jax.data.encoders.cellwise.tails import Tails

ROWS, ODD = 2000, 700
PLAIN = 7
"""Oddness that flags a row on its own."""


def random(seed=0):
    return np.random.default_rng(seed)


def days(rng, span=700):
    return pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, span, ROWS), "D")


def oddness(columns, new=None, clean=False):
    """Each row's highest, beside a column of noise."""
    columns = {"other": random(9).normal(size=len(pd.DataFrame(columns)))} | columns
    encoder = CellEncoder.fit(read_training_table(pd.DataFrame(columns)), clean)
    rows = pd.DataFrame(columns if new is None else {"other": 0.0} | new)
    return np.expm1(encoder.encode(encoder.read(rows))[:, -len(encoder.slots.all) :]).max(1)


@pytest.mark.parametrize(
    ("name", "draw", "odd"),
    [
        ("weight", lambda rng: rng.normal(70, 10, ROWS), np.nan),
        ("weight", lambda rng: rng.normal(70, 10, ROWS), 700),
        ("weight", lambda rng: rng.normal(70, 10, ROWS), -np.inf),
        ("price", lambda rng: rng.lognormal(3, 1, ROWS), -4),
        ("visits", lambda rng: rng.poisson(0.5, ROWS), -1),
        ("tax", lambda rng: rng.choice([0.07, 0.19], ROWS), 0.17),
        ("version", lambda rng: np.full(ROWS, 3), 30),
        ("density", lambda rng: rng.normal(5e16, 4e15, ROWS), 5e22),
        ("reynolds_number", lambda rng: rng.normal(5e6, 5e5, ROWS).round(), 5e7),
        ("pay_to_date", lambda rng: rng.normal(42_000, 3000, ROWS).round(), 4.2e6),
        ("year", lambda rng: rng.integers(1990, 2020, ROWS), 2199),
        ("year", lambda rng: np.full(ROWS, 2019), 20199),
        ("month", lambda rng: rng.integers(1, 13, ROWS), 13),
        ("month", lambda rng: rng.integers(1, 3, ROWS), 0),
        ("line", lambda rng: np.arange(ROWS), 10**9),
        ("line", lambda rng: np.arange(ROWS), None),
        ("reference", lambda rng: [f"R{n}" for n in range(ROWS)], None),
        ("when", days, pd.Timestamp("1923-05-04")),
        ("when", days, pd.Timestamp("1970-01-01")),
        ("when", lambda rng: days(rng, 2), pd.Timestamp("2123-01-01")),
        ("when", lambda rng: pd.bdate_range("2015", periods=ROWS), pd.Timestamp("2016-01-03")),
        ("city", lambda rng: rng.choice(["Oslo", "Lima", "Pune"], ROWS), "Quito"),
        ("city", lambda rng: rng.choice(["Oslo", "Lima", "Pune"], ROWS), None),
    ],
)
def test_one_odd_cell_stands_out(name, draw, odd):
    cells = list(draw(random()))
    cells[ODD] = odd
    found = oddness({name: cells})
    assert found[ODD] > PLAIN > np.delete(found, ODD).max() + 2


def test_a_word_is_odd_among_gaps_and_is_shown():
    cells = [
        None if at % 5 == 1 else f"{x:.1f}" for at, x in enumerate(random().normal(70, 10, ROWS))
    ]
    cells[ODD] = "ERROR"
    with pytest.warns(mv.DataWarning, match="ERROR"):
        found, table = oddness({"weight": cells}), read_training_table({"weight": cells})
    assert np.flatnonzero(found > PLAIN).tolist() == [ODD]
    assert table.shown("weight")[ODD] == "ERROR"


def test_an_empty_row_is_odd_where_gaps_are_not():
    table = pd.DataFrame(random().normal(size=(ROWS, 6))).mask(random(1).random((ROWS, 6)) < 0.1)
    table.iloc[:100] = np.nan
    table = table.rename(columns={0: "other"}).rename(columns=str)
    assert np.flatnonzero(oddness(dict(table)) > PLAIN).tolist() == list(range(100))


def test_a_typo_is_odd_among_many_rare_names():
    names = [*random().choice(["Lisbon", "Toronto", "Nairobi"], ROWS - 200)]
    names += ["".join(random(n).choice(list("abcdefgh"), 7)) for n in range(200)]
    found = oddness({"city": names}, {"city": ["Torotno", "Nairob", "Helsinki", " LISBON"]})
    assert (found > PLAIN).tolist() == [True, True, False, False]


def test_a_delay_between_two_dates_is_a_measure():
    ordered = days(random())
    shipped = pd.Series(ordered + pd.to_timedelta(random(1).poisson(3, ROWS), "D"))
    shipped[ODD] -= pd.Timedelta(days=60)
    assert np.flatnonzero(oddness({"a": ordered, "b": shipped}) > PLAIN).tolist() == [ODD]


@pytest.mark.parametrize(
    ("bulk", "code", "share"),
    [
        (random().normal(70, 10, ROWS), -999, 0.05),
        (random().normal(70, 10, ROWS), 9999, 0.35),
        (random().normal(70, 5, ROWS), 0, 0.03),
        (random().integers(1, 6, ROWS), 99, 0.1),
        (random().normal(70, 10, ROWS), random(1).normal(7e4, 1e4, ROWS), 0.2),
    ],
)
def test_a_detached_group_is_odd_however_common_unless_declared_clean(bulk, code, share):
    wrong = np.arange(ROWS) < share * ROWS
    column = {"level": np.where(wrong, code, bulk)}
    assert ((oddness(column) > PLAIN) == wrong).all()
    assert np.mean(oddness(column, clean=True) > SUSPECT) < 0.005


@pytest.mark.parametrize("status", [["open", "paid"], [0, 1]])
@pytest.mark.parametrize(("value", "share"), [(0, 0.04), (np.nan, 0.004)])
def test_a_status_excuses_what_all_its_rows_hold(status, value, share):
    paid = np.arange(ROWS) < share * ROWS
    balance = np.where(paid, value, random().normal(14_000, 2000, ROWS))
    balance[ODD] = value
    found = oddness({"status": np.array(status)[paid * 1], "balance": balance})
    assert np.flatnonzero(found > SUSPECT).tolist() == [ODD]


@pytest.mark.parametrize(
    ("name", "earlier", "later"),
    [
        ("month", [1], 2),
        ("fiscal_quarter", [1, 2], 4),
        ("weekNumber", [1, 2, 3, 4], 30),
        ("day_of_month", [1, 2, 3], 31),
        ("period", [202401, 202402], 202601),
        ("year", range(2010, 2020), 2031),
        ("when", ["January", "February"], "March"),
        ("when", ["Q1 2024", "Q2 2024"], "Q1 2025"),
        ("when", ["2024-W01", "2024-W02"], "2024-W09"),
        ("when", ["2024-01-05", "2024-01-06"], "2044-07-01"),
    ],
)
def test_later_is_not_odd(name, earlier, later):
    assert oddness({name: random().choice(earlier, ROWS)}, {name: [later]}) == 0


@pytest.mark.parametrize("law", ["normal", "lognormal", "exponential", "uniform", "poisson"])
def test_sound_columns_hold_next_to_nothing_odd(law):
    numbers = getattr(random(), law)(size=(5000, 20)).astype(float)
    assert np.mean(Tails.fit(numbers, clean=False).oddness(numbers) > 5) < 1e-4


def test_a_pareto_tail_is_measured_as_scipy_does():
    law = scipy.stats.genpareto(0.4)
    column = law.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]
    shares = np.array([1e-3, 1e-5, 1e-8])
    found = Tails.fit(column, clean=False).oddness(law.isf(shares)[:, None])
    assert_allclose(found[:, 0], np.log(0.005 / shares), rtol=0.02)


def test_a_sparse_column_is_measured_on_all_its_cells():
    column = np.full((100_000, 1), np.nan)
    column[:15, 0] = [*random().normal(70, 5, 14), 1e9]
    assert np.flatnonzero(Tails.fit(column, clean=False).oddness(column) > PLAIN).tolist() == [14]


def highest_oddness(numbers):
    table = read_training_table(numbers)
    return np.expm1(CellEncoder.fit(table).encode(table)[:, numbers.shape[1] :]).max(1)


@pytest.mark.parametrize("kind", ["gaps", "heavy tails", "rare flags"])
def test_what_chance_scatters_over_a_wide_table_is_not_odd(kind):
    rng, shape = random(), (100, 2000)
    numbers = {
        "gaps": np.where(rng.random(shape) < 0.002, np.nan, rng.normal(size=shape)),
        "heavy tails": rng.lognormal(size=shape),
        "rare flags": (rng.random(shape) < 0.01).astype(float),
    }[kind]
    numbers[7, 7] = 1e9
    assert np.flatnonzero(highest_oddness(numbers) > PLAIN).tolist() == [7]


@pytest.mark.parametrize("columns", [30, 100])
def test_gaps_that_are_rare_in_each_column_are_odd_only_if_few_rows_have_one(columns):
    for gapped, odd in (5, 5), (120, 0):
        numbers = random().normal(size=(1000, columns))
        numbers[np.arange(gapped), np.arange(gapped) % columns] = np.nan
        assert np.sum(highest_oddness(numbers)[:gapped] > PLAIN) == odd


def test_scattered_gaps_do_not_excuse_a_far_value():
    numbers = random().normal(size=(100, 2000))
    numbers[7, 7] = 1000
    without_gaps = highest_oddness(numbers)[7]
    numbers[np.arange(100), np.arange(100, 200)] = np.nan
    assert highest_oddness(numbers)[7] == without_gaps > PLAIN


def test_a_code_that_fills_a_third_of_one_of_many_columns_is_still_odd():
    numbers = random().normal(70, 10, (300, 100))
    numbers[:100, 7] = -999
    assert np.flatnonzero(highest_oddness(numbers) > PLAIN).tolist() == [*range(100)]
