import pytest

from mvad_jax.cli import main
from mvad_jax.testing import samples


@pytest.fixture
def mvad(capsys, tmp_path, monkeypatch):
    """Run the command in a folder that holds orders.csv, whose line 12 has a wild price."""
    monkeypatch.chdir(tmp_path)
    orders = samples.orders()
    orders.loc[10, "price"] = 9000
    orders.to_csv("orders.csv", index=False)

    def run(command, status=0):
        try:
            result = main(command.split())
        except SystemExit as stop:
            result = stop.code
        printed = capsys.readouterr()
        assert result == status, printed.err
        return printed.err if status else printed.out

    return run
