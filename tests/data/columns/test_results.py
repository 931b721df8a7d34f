import numpy as np
import pytest

from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.columns.results import latest_results, result_names


@pytest.mark.parametrize(
    ("names", "used"),
    [
        ("x anomaly_score is_anomaly p_value reason y", "x y"),
        ("reason Anomaly_Score x p_value", "x"),
        ("x is_anomaly p_value reason", "x"),
        ("x anomaly_score", "x"),
        ("x Anomaly.Score p-value", "x"),
        ("x anomaly_score reason Reason", "x Reason"),
        ("x p_value reason", "x p_value reason"),
        ("x reason is_anomaly", "x reason"),
        ("p_value x anomaly_score is_anomaly mvad_p_value reason", "p_value x"),
        ("x anomaly_score p_value mvad_anomaly_score is_anomaly mvad_p_value reason", "x"),
    ],
)
def test_results_are_no_features_but_the_users_own_columns_are(names, used):
    table = {name: np.random.default_rng(0).random(30) for name in names.split()}
    layout = read_training_table(table).layout
    assert layout.used == used.split()
    assert set(layout.left_out.values()) <= {"earlier result"}
    assert read_training_table(table, dict.fromkeys(table, "number")).layout.used == list(table)


@pytest.mark.parametrize("own", [["x"], ["Reason", "x"], ["mvad_p_value"], ["is_anomaly", 0]])
def test_the_next_run_knows_exactly_the_columns_that_were_added(own):
    added = result_names(own)
    assert latest_results([*own, *added, "verdict"]) == added


def test_only_the_very_same_name_earns_a_prefix():
    assert result_names(["Reason", "p_value"])[2:] == ["mvad_p_value", "reason"]


def test_a_reason_that_may_be_the_users_is_not_replaced():
    assert not latest_results(["reason", "x", "anomaly_score", "is_anomaly", "p_value"])
