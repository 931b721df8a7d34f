import numpy as np
import pytest

from mvad_jax.data.columns.label_like import label_like
from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.testing import samples

RARE = np.arange(400) % 20 == 0


@pytest.mark.parametrize(
    ("name", "cells", "is_label"),
    [
        ("Class", RARE.astype(int), True),
        ("isFraud", RARE, True),
        ("is_anomalous", np.where(RARE, "yes", "no"), True),
        ("label", np.resize(["normal.", "smurf.", "neptune."], 400), True),
        ("class", np.resize(["normal", "dos", "probe"], 400), True),
        ("class", np.resize([1, 2, 3, 3, 3], 400), True),
        ("status", np.where(RARE, "fraud", "ok"), True),
        ("class", np.resize(["first", "business", "economy"], 400), False),
        ("y", np.sin(np.arange(400)), False),
        ("target", np.sin(np.arange(400)), False),
        ("default_currency", np.where(RARE, "EUR", "USD"), False),
        ("gift", RARE, False),
    ],
)
def test_by_name_or_by_values(name, cells, is_label):
    table = samples.frame().assign(city=np.resize(["Oslo", "Lima"], 400), **{name: cells})
    assert label_like(read_training_table(table)) == [name] * is_label


def test_the_one_rare_flag_after_the_measurements():
    x = samples.plane()[0]
    assert label_like(read_training_table(np.column_stack([x, RARE]))) == [8]
    assert label_like(read_training_table(np.column_stack([x, RARE, x[:, 0] ** 2]))) == []
    assert label_like(read_training_table(np.column_stack([x, np.arange(400) % 2]))) == []
