import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from mvad_jax.data.checks.drift import with_drift
from mvad_jax.data.checks.order import order_of
from mvad_jax.data.columns.layout import read_training_table as typed

ROWS = 600
CLOCK = pd.date_range("2024-03-01", periods=ROWS, freq="s")


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=ROWS)


def remembering(seed=0):
    return lfilter([1], [1, -0.9], noise(seed))


def sales():
    size, rng = np.exp(noise()), np.random.default_rng(1)
    shop = rng.integers(12, size=ROWS)
    return pd.DataFrame(
        {
            "size": size,
            "price": size * (100 + noise(2)),
            "shop": [f"shop {own}" for own in shop],
            "rent": shop * 7 % 12 + noise(3) / 10,
            "floor": shop % 4,
            "other": noise(4),
        }
    )


@pytest.mark.parametrize("by", ["size", "price", "shop", "floor", "other", ["floor", "size"]])
@pytest.mark.parametrize("ascending", [True, False])
def test_a_sorted_table_is_not_a_series(by, ascending):
    assert order_of(typed(sales().sort_values(by, ascending=ascending))).kind == "sorted"


def test_nor_are_independent_rows_with_a_clock_or_in_the_order_of_a_dropped_class():
    assert not order_of(typed(sales().assign(at=CLOCK))).is_series
    classes = np.arange(ROWS) * 3 // ROWS
    assert not order_of(typed(np.column_stack([5 * classes + noise(), noise(1)]))).is_series
    assert not order_of(typed(np.random.default_rng(0).normal(size=(60, 5000)))).is_series


@pytest.mark.parametrize(
    "table",
    [
        np.column_stack([remembering(), noise(1)]),
        np.column_stack([np.arange(ROWS), remembering()]),
        pd.DataFrame({"at": CLOCK, "heat": np.linspace(0, 4, ROWS) + noise()}),
        pd.DataFrame(
            {"at": CLOCK[: ROWS // 3].repeat(3), "volts": np.arange(ROWS) % 3 + noise() / 9}
        ),
    ],
    ids=["no clock", "a counter", "slow drift", "sensors in turn"],
)
def test_rows_that_depend_on_their_neighbours_are_a_series(table):
    order = order_of(typed(table))
    assert order.is_series
    assert order.lateness(typed(table)).argmax() == ROWS - 1


def test_the_latest_rows_may_come_first_or_end_each_machines_own_series():
    backwards = typed(pd.DataFrame({"at": CLOCK[::-1], "heat": remembering()}))
    assert order_of(backwards).lateness(backwards).argmax() == 0
    machines = typed(pd.DataFrame({"pump": np.repeat(list("abc"), 200), "heat": remembering()}))
    latest = order_of(machines).lateness(machines) > 0.995
    assert np.flatnonzero(latest).tolist() == [199, 399, 599]


def test_drifting_columns_move_together_and_others_stay():
    heat = np.linspace(20, 25, ROWS)
    table = typed(pd.DataFrame({"c": heat, "f": 32 + 1.8 * heat, "volts": noise()}))
    lateness, early = np.arange(ROWS) / ROWS, np.arange(400)
    moved, columns = with_drift(np.random.default_rng(0), table, lateness, early)
    assert columns == ["c", "f"]
    assert moved.column("c").max() > 30
    assert_allclose(moved.column("f"), 32 + 1.8 * moved.column("c"))
    assert_array_equal(moved.numbers[400:], table.numbers[400:])
    assert_array_equal(moved.column("volts"), table.column("volts"))
