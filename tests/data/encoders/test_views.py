import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mvad_jax.data.encoders.scaling import LIMIT
from mvad_jax.data.encoders.views import ViewsEncoder, read_training_views
from mvad_jax.testing import samples

X = samples.plane(40)[0]
LEFT, RIGHT = X[:, :3], X[:, 3:]
GROUPS = {"left": list("abc"), "right": list("defgh")}


def fitted(data, groups=None, types=None):
    return ViewsEncoder.fit(read_training_views(data, groups, types))


def encoded(encoder, data):
    return np.hstack(encoder.encode(encoder.read(data)))


@pytest.mark.parametrize(
    ("data", "groups"),
    [
        ((sparse.csr_matrix(LEFT), sparse.coo_array(RIGHT)), None),
        ({"left": pd.DataFrame(LEFT, columns=GROUPS["left"]), "right": RIGHT}, None),
        (samples.frame(40), GROUPS),
        (X, {"left": [2, 1, 0], "right": [3, 4, 5, 6, 7]}),
    ],
)
def test_every_form_of_input_encodes_alike(data, groups):
    assert_array_equal(
        encoded(fitted(data, groups), data), encoded(fitted([LEFT, RIGHT]), [LEFT, RIGHT])
    )


def test_a_dict_is_matched_by_name_and_a_list_by_position():
    encoder = fitted({"left": LEFT, "right": RIGHT})
    assert_array_equal(
        encoded(encoder, {"right": RIGHT, "left": LEFT}), encoded(encoder, [LEFT, RIGHT])
    )


def test_each_view_has_the_full_column_encoding():
    orders = samples.orders()
    views = {"who": orders[["line", "city", "gift"]], "what": orders[["items", "placed"]]}
    encoder = fitted(views, types={"items": "category"})
    assert encoder.left_out == {"who.line": "row number"}
    assert encoder.encoders["what"].layout.categories == ["items"]
    assert sorted(encoder.used) == ["what.items", "what.placed", "who.city", "who.gift"]
    record = {name: view.iloc[5].to_dict() for name, view in views.items()}
    assert_array_equal(encoded(encoder, record), encoded(encoder, views)[5:6])


def test_a_missing_view_is_all_nan():
    city = samples.orders(40)[["city"]]
    city.loc[3, "city"] = None
    encoder = fitted([city, RIGHT])
    left, right = encoder.encode(encoder.read([city, None]))
    assert np.isnan(left).all(1).nonzero()[0].tolist() == [3]
    assert right.shape == RIGHT.shape
    assert np.isnan(right).all()


def test_a_sparse_count_has_room_beyond_its_training_range():
    counts = np.zeros((200, 1))
    counts[:4] = 1
    encoder = fitted([counts, counts])
    larger, wild = encoded(encoder, [np.array([[10.0], [1e6]]), None])[:, 0]
    assert larger < LIMIT < wild


@pytest.mark.parametrize(
    ("data", "groups", "message"),
    [
        ({"a": LEFT, "b": RIGHT[:30]}, None, "view 'a' has 40, view 'b' has 30"),
        ({"a": LEFT}, None, "at least two, but got only the view 'a'"),
        (X, {"a": [0, 1]}, "at least two, but got only the view 'a'"),
        (X, None, "a single table is one view"),
        ({"a": 1.0, "b": 2.0}, None, "a single record is one view"),
        ([LEFT, RIGHT], GROUPS, "this is a list of tables"),
        (samples.frame(40), {"a": ["a"], "b": ["z"]}, "view 'b': missing column 'z'"),
        ({"a": LEFT, "b": None}, None, "view 'b': it is None"),
        ({"a": LEFT, "b": RIGHT * np.nan}, None, "view 'b' has values in 0 of the training rows"),
    ],
)
def test_bad_training_input(data, groups, message):
    with pytest.raises(ValueError, match=message):
        fitted(data, groups)


def test_a_type_for_an_unknown_column_is_an_error():
    with pytest.raises(ValueError, match="column_types names 'colour', which no view has"):
        fitted([LEFT, RIGHT], types={"colour": "category"})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"left": LEFT}, "expected the views 'left', 'right' as in training, but got 'left'"),
        ([LEFT, RIGHT, RIGHT], "expected the views 'left', 'right'"),
        ([RIGHT, LEFT], "view 'left': expected 3 columns"),
        ([LEFT, RIGHT[:5]], "view 'right' has 5"),
        ([None, None], "every view is None"),
    ],
)
def test_bad_new_input(data, message):
    with pytest.raises(ValueError, match=message):
        fitted({"left": LEFT, "right": RIGHT}).read(data)
