import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mvad_jax.data.labels import read_labels, split_labels


@pytest.mark.parametrize(
    "labels",
    [
        [1, 0, -1],
        (1, 0, None),
        [True, False, None],
        ["1.0", " 0", ""],
        ["Yes", "no", "NA"],
        np.array([1, 0, np.nan]),
        np.array([[1], [0], [-1]]),
        np.ma.array([1, 0, 7], mask=[0, 0, 1]),
        pd.Series([1, 0, pd.NA], dtype="Int64"),
        pd.Series([1.0, 0.0, -1.0]),
        pd.Series(["1", "0", None], dtype="category"),
        pl.Series([True, False, None]),
        pa.array(["1", "0", "-1"]),
        pa.chunked_array([[1], [0, None]]),
    ],
)
def test_the_usual_spellings(labels):
    assert read_labels(labels, 3).tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("labels", "anomaly_value", "expected"),
    [
        (["Fraud ", "ok", None, "refund"], "fraud", [1, 0, -1, 0]),
        (["dos", "probe", "", "ok"], ["dos", "probe"], [1, 1, -1, 0]),
        (np.array([2.0, 1, np.nan, -1]), "2", [1, 0, -1, -1]),
        (np.array([-1, 1, 1, 1]), -1, [1, 0, 0, 0]),
        ([False, True, None, True], False, [1, 0, -1, 0]),
    ],
)
def test_a_named_anomaly_value(labels, anomaly_value, expected):
    assert read_labels(labels, 4, anomaly_value).tolist() == expected


@pytest.mark.parametrize(
    ("labels", "anomaly_value", "message"),
    [
        (None, None, "expected a label for each row"),
        ([1, 0], None, "each of the 3 rows, not 2"),
        (np.zeros((3, 2)), None, "one column of labels, not 2"),
        (np.array([0, 2, 0.5]), None, "unknown labels 0.5, 2: expected 1 for an anomaly"),
        (["fraud", "0", ""], None, "unknown labels 'fraud'.*--anomaly-value"),
        ([-1, None, -1], None, "no row is labelled"),
        ([None, None, None], None, "no row is labelled"),
        ([1, 1, 1], None, "every row is labelled as an anomaly"),
        (["ok", "fraud", ""], "frod", "anomaly value 'frod'; the labels are 'ok', 'fraud'"),
    ],
)
def test_bad_labels_say_what_was_expected(labels, anomaly_value, message):
    with pytest.raises(ValueError, match=message):
        read_labels(labels, 3, anomaly_value)


def test_a_label_column_is_split_off():
    frame = pd.DataFrame({"amount": [1, 2, 3], "Verdict": ["bad", None, "ok"], "hour": [4, 5, 6]})
    table, labels = split_labels(frame, "verdict", "bad")
    assert (table.names, labels.tolist()) == (["amount", "hour"], [1, -1, 0])
    with pytest.raises(ValueError, match="column 'Verdict': unknown labels"):
        split_labels(frame, "verdict")
    with pytest.raises(ValueError, match="missing column 'class'"):
        split_labels(frame, "class")
