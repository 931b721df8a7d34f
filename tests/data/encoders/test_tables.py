import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.encoders.scaling import LIMIT, Scaling
from mvad_jax.data.encoders.tables import TableEncoder
from mvad_jax.data.opening import read_whole
from mvad_jax.testing import samples

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state


def fit(data, **column_types):
    return TableEncoder.fit(read_training_table(data, column_types))


def encode(encoder, data):
    return encoder.encode(encoder.read(data))


def role(name, cells):
    layout = read_training_table({name: cells, "other": RNG.random(len(cells))}).layout
    kinds = {"number": layout.numbers, "category": layout.categories, "date": layout.dates}
    return layout.left_out.get(name) or next(kind for kind in kinds if name in kinds[kind])


def test_scaling_on_paper():
    numbers = np.array([[1.0], [2], [3], [4], [np.nan], [5]])
    expected = (numbers - 3) / (1.2 * np.sqrt(np.pi / 2))
    assert_allclose(Scaling.fit(numbers).apply(numbers), expected, rtol=1e-6)


@pytest.mark.parametrize("wild", [[1e30], [-9999] * 5, [1e6, 1e300, np.inf]])
def test_wild_cells_are_out_of_range_and_leave_the_scale_alone(wild):
    numbers = np.r_[RNG.normal(size=1000), wild][:, None]
    features = Scaling.fit(numbers).apply(numbers)
    assert features[:1000].std() == pytest.approx(1, abs=0.05)
    assert (np.abs(features[1000:]) > LIMIT).all()


def test_a_far_code_that_many_rows_share_is_in_range_and_leaves_the_scale_alone():
    numbers = np.r_[RNG.normal(size=1000), [-9999] * 50][:, None]
    features = Scaling.fit(numbers).apply(numbers)
    assert features[:1000].std() == pytest.approx(1, abs=0.05)
    assert features[-1] == pytest.approx(-LIMIT)


@pytest.mark.parametrize("numbers", [np.arange(1000) < 2, RNG.lognormal(0, 2, 1000)])
def test_rare_flags_and_long_tails_stay_in_range_and_in_order(numbers):
    numbers = np.sort(numbers.astype(float))[:, None]
    scaling = Scaling.fit(numbers)
    features = scaling.apply(numbers)
    assert features.max() <= LIMIT
    assert_allclose(scaling.invert(features), numbers, rtol=1e-4, atol=1e-6)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_any_numbers_encode_finitely_in_order_and_row_by_row(numbers):
    encoder = fit(numbers)
    features = encode(encoder, numbers)
    assert np.isfinite(features[np.isfinite(numbers)]).all()
    assert not np.isinf(features).any()
    assert_array_equal(encode(encoder, numbers[-1:]), features[-1:])
    rising = np.take_along_axis(features, numbers.argsort(0), 0)
    assert not (np.diff(rising, axis=0) < 0).any()


def test_every_kind_of_table_gives_the_same_features():
    frame = samples.orders()
    frame.loc[3, "price"], frame.loc[4, "city"] = np.nan, None
    expected = encode(fit(frame), frame)
    for form in (
        pl.from_pandas(frame),
        pl.from_pandas(frame).with_columns(pl.col("city").cast(pl.Categorical)),
        pa.table(frame),
        frame.convert_dtypes(),
        frame.astype({"city": "category"}),
        frame.astype(object),
        frame.astype(str).where(frame.notna()),
        frame.to_dict("records"),
        frame.to_dict("list"),
    ):
        assert_allclose(encode(fit(form), form), expected, atol=1e-6)
        assert_allclose(encode(fit(frame), form), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("n", np.arange(100), "row number"),
        ("n", RNG.permutation(100) + 5000, "row number"),
        ("amount", np.sort(RNG.choice(10**6, 100, replace=False)), "number"),
        ("hour", np.arange(100) % 24, "number"),
        ("customerId", RNG.choice(10**6, 100, replace=False), "identifier"),
        ("store_id", RNG.integers(100, 105, 100), "category"),
        ("Sample Number", np.arange(100) % 40, "identifier"),
        ("n", [str(10**17 + 7919 * n**2) for n in range(100)], "identifier"),
        ("area", RNG.choice(["0047", "0121", "9000"], 100), "category"),
        ("paid", RNG.integers(0, 50, 100), "number"),
        ("year", RNG.integers(2011, 2014, 100), "calendar year"),
        ("Time", np.cumsum(RNG.random(100)), "running clock"),
        ("timestamp", 1.7e9 + RNG.uniform(-10, 10, 100), "running clock"),
        ("timestamp", 1.7e9 + RNG.integers(10**7, size=100), "date"),
        ("date", 45_000 + RNG.integers(100, size=100), "date"),
        ("date", 20240301 + np.arange(100) % 31, "date"),
        ("n", ["2024-03-01"] * 100, "dates that cover no day, week or year"),
        ("doors", RNG.choice(["2", "3", "5more"], 100), "category"),
        ("n", [None] * 100, "empty"),
        ("n", [f"seen by the {n} gate" for n in range(100)], "free text"),
        ("n", [5.0] * 100, "number"),
        ("response_time", RNG.gamma(9, 20, 100), "number"),
        ("reynolds_number", RNG.normal(5e6, 5e5, 100).round(), "number"),
        ("pay_to_date", RNG.normal(42_000, 3000, 100).round(), "number"),
        ("density", RNG.normal(5e16, 4e15, 100), "number"),
        ("days_per_week", RNG.integers(1, 4, 100), "number"),
        ("description", RNG.choice(["a b c", "d e f"], 100), "category"),
        ("year", [*RNG.integers(2011, 2014, 99), 20199], "calendar year"),
        ("month", RNG.integers(1, 3, 100), "calendar part"),
        ("month", np.arange(100) % 12 + 1, "number"),
    ],
)
def test_column_roles(name, cells, expected):
    for ordered in (cells, RNG.permutation(cells), np.sort(cells) if cells[0] else cells):
        assert role(name, list(ordered)) == expected


def test_a_common_fraction_is_the_same_after_rounding():
    lengths = np.resize(np.arange(9, 40), (500, 1)) / 2.54
    encoder = fit(lengths)
    for rounded in (lengths.astype("float32"), lengths.round(2)):
        assert_array_equal(encode(encoder, rounded), encode(encoder, lengths))


def test_a_stated_type_overrules_the_guess():
    layout = fit(samples.orders(), line="number", items="category", price="ignore").layout
    assert (layout.numbers, layout.left_out["price"]) == (["line"], "as asked")
    with pytest.raises(ValueError, match="missing column 'prise'"):
        fit(samples.orders(), prise="ignore")


def test_stray_words_leave_a_column_numeric_and_are_reported():
    cells = [*RNG.normal(size=30), "broken", "n/a"]
    with pytest.warns(mv.DataWarning, match=r"'x': 1 cell is not a number.*'broken' \(row 30\)"):
        table = read_training_table(pd.DataFrame({"x": cells}))
    assert_allclose(table.numbers[:, 0], [*cells[:30], np.nan, np.nan])


def test_an_unseen_category_is_as_rare_as_one_seen_once():
    encoder = fit({"city": ["Oslo"] * 60 + ["Lima"] * 8 + ["Pune"]})
    new = {"city": [" OSLO", "Lima", "Pune", "Quito", None]}
    oslo, lima, pune, quito, missing = encode(encoder, new)
    assert 0 == oslo[-1] < lima[-1] < pune[-1]
    assert_array_equal(quito, pune)
    assert np.isnan(missing).all()


def test_later_dates_encode_like_earlier_ones():
    moments = pd.date_range("2024-01-01", periods=1000, freq="h")
    encoder = fit({"at": moments})
    later = encode(encoder, {"at": moments + pd.Timedelta(weeks=1000)})
    assert_allclose(later, encode(encoder, {"at": moments}), atol=1e-5)


def test_reasons_are_in_the_users_terms():
    encoder = fit(samples.orders())
    table = encoder.read(samples.orders().iloc[[1, 0]])
    features = encoder.encode(table)
    reasons = encoder.describe(table[[0]], np.ones_like(features[:1]), features[1:], top=9)
    seen = dict(zip(reasons.column[0], reasons.observed[0], strict=True))
    expected = dict(zip(reasons.column[0], reasons.expected[0], strict=True))
    first, second = samples.orders().iloc[:2].to_dict("records")
    assert (seen["city"], seen["placed"]) == (second["city"], "2024-01-01 05:00:00")
    assert (expected["city"], expected["items"]) == (first["city"], first["items"])
    assert (expected["placed"], expected["price"]) == ("00:00", pytest.approx(first["price"]))


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (np.empty((0, 3)), "no rows"),
        (np.empty((5, 0)), "no column can be used"),
        ({"id": np.arange(50)}, r"no column can be used: id \(identifier\)"),
        ({"a": [1, 2], "b": [1]}, "a has 2, b has 1"),
        ([[1, 2], [3]], "one length"),
        (np.ones((5, 2), complex), "complex"),
        ("table.csv", "no file"),
        (None, "expected a table"),
    ],
)
def test_bad_tables(data, complaint):
    with pytest.raises(ValueError, match=complaint):
        fit(read_whole(data))
