import pickle
import socket
import subprocess
import sys
from pathlib import Path

from numpy.testing import assert_allclose

import mvad_jax as mv
from mvad_jax.testing import samples
from mvad_jax.training import over_members, train
from tests.training.regression import SCHEDULE, STEP, batches, two_members
from tests.training.test_devices import assert_same_run


def test_two_processes_equal_one(tmp_path, on_cpus):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "tests.training.one_of_two", str(port)]
    root = Path(__file__).parents[2]
    processes = [subprocess.Popen([*command, number, tmp_path], cwd=root) for number in "01"]
    try:
        alone = train(over_members(STEP), two_members(), batches(), SCHEDULE)
        scores = mv.DERM(epochs=2).fit(samples.frame()).decision_scores_
        assert [process.wait(timeout=300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()

    for number in "01":
        results = pickle.loads((tmp_path / f"{number}.pickle").read_bytes())
        assert_same_run(results["own rows"], alone)
        assert results["saved"] == 2
        assert_same_run(results["resumed"], alone)
        assert_allclose(results["detector"], scores, rtol=1e-4)
        assert "the same input" in results["different input"]
