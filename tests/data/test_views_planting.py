import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mvad_jax.data.views_planting import plant_outliers, split_views

# Every cell holds its row's number, so a swapped view shows where it came from.
NUMBERED = np.arange(200.0)[:, None] * np.ones(7)
FRAME = pd.DataFrame(np.arange(14).reshape(2, 7), columns=list("abcdefg"))


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.from_pandas, pa.table, np.asarray, sparse.csr_array]
)
def test_splitting_keeps_the_type_and_the_order(form):
    table = form(FRAME)
    views = split_views(table, 3)
    assert {type(view) for view in views} == {type(table)}
    assert [view.shape[1] for view in views] == [3, 2, 2]
    planted, _ = plant_outliers(views, attribute_share=0, class_share=0, both_share=0)
    assert_array_equal(np.hstack(planted), FRAME)


@pytest.mark.parametrize("count", [1, 8, 2.0])
def test_a_bad_count(count):
    with pytest.raises(ValueError, match="count must be from 2 to the table's 7 columns"):
        split_views(NUMBERED, count)


def test_each_kind_is_what_it_says():
    clean, classes = split_views(NUMBERED, 3), np.arange(200) // 150
    views, kinds = plant_outliers(clean, classes, attribute_share=0.02, both_share=0.08)
    noisy = np.stack([np.ptp(view, axis=1) > 0 for view in views], 1)
    source = np.stack([view[:, 0] for view in views], 1).astype(int)
    swapped = ~noisy & (source != np.arange(200)[:, None])
    expected = {
        "normal": (170, 0, 0),
        "attribute": (4, 3, 0),
        "class": (10, 0, 1),
        "both": (16, 2, 1),
    }
    for kind, (count, noisy_views, swapped_views) in expected.items():
        assert noisy[kinds == kind].sum(1).tolist() == [noisy_views] * count
        assert swapped[kinds == kind].sum(1).tolist() == [swapped_views] * count
    rows, places = swapped.nonzero()
    partners = source[rows, places]
    assert (classes[rows] != classes[partners]).all()
    assert_array_equal(source[partners, places], rows)
    assert 0 <= np.hstack(views).min() <= np.hstack(views).max() <= 199
    assert_array_equal(np.hstack(clean), NUMBERED)


def test_names_are_kept_and_the_seed_decides():
    views = {"a": NUMBERED, "b": NUMBERED}
    first, again, other = (plant_outliers(views, random_state=seed)[0] for seed in (1, 1, 2))
    assert_array_equal(first["b"], again["b"])
    assert (first["b"] != other["b"]).any()


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ([NUMBERED], {}, "two or more views"),
        ([NUMBERED, NUMBERED[:5]], {}, "of one length"),
        ([NUMBERED] * 2, {"class_share": 0.95}, "sum to at most 1"),
        ([NUMBERED] * 2, {"classes": [0, 1]}, "one label for each of the 200 rows"),
        ([NUMBERED] * 2, {"classes": np.zeros(200)}, "too few rows of different classes"),
        ([FRAME, FRAME.assign(c="x")], {}, "view 1: .*hold none: c"),
    ],
)
def test_bad_input(views, options, message):
    with pytest.raises(ValueError, match=message):
        plant_outliers(views, **options)
