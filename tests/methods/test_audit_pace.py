import numpy as np
import pytest

from mvad_jax.methods.audit.pace import hurried
from mvad_jax.methods.derm.fit import Settings


@pytest.mark.parametrize(
    ("rows", "columns", "filled"), [(600, 200, 200), (600, 1500, 20), (5000, 1500, 1500)]
)
def test_narrow_sparse_and_long_tables_train_as_usual(rows, columns, filled):
    values = np.broadcast_to(np.arange(columns) < filled, (rows, columns))
    assert hurried(Settings(), values) == Settings()


@pytest.mark.parametrize(("shape", "pace"), [((600, 1500), (20, 128)), ((50, 20_000), (60, 50))])
def test_short_wide_dense_tables_take_few_steps(shape, pace):
    settings = hurried(Settings(), np.ones(shape, bool))
    assert (settings.epochs, settings.batch_size) == pace
