"""One of the two processes that `test_processes` starts: python -m ... PORT NUMBER FOLDER."""

import pickle
import sys
from pathlib import Path

import jax

import mvad_jax as mv
from mvad_jax.testing import samples
from mvad_jax.training import checkpointing, checkpoints, make_mesh, over_members, train
from tests.training.regression import SCHEDULE, STEP, batches, two_members


def on_own_rows(**options):
    first = 4 * jax.process_index()
    own, mesh = batches(slice(first, first + 4)), make_mesh(rows=2, members=2)
    return train(over_members(STEP), two_members(), own, SCHEDULE, mesh=mesh, **options)


def interrupt(pause):
    if pause.epoch == 2:
        raise InterruptedError
    return pause


def work(folder):
    results = {"own rows": on_own_rows()}

    checkpoints.SECONDS_BETWEEN_SAVES = 0
    try:
        with checkpointing(folder / "saved"):
            on_own_rows(between=interrupt)
    except InterruptedError:
        results["saved"] = len(list(folder.glob("saved/stretch_*/4")))
    with checkpointing(folder / "saved"):
        results["resumed"] = on_own_rows(between=lambda pause: pause)

    results["detector"] = mv.DERM(epochs=2, devices="all").fit(samples.frame()).decision_scores_
    try:
        mv.DERM(devices="all").fit(samples.frame(seed=jax.process_index()))
    except ValueError as error:
        results["different input"] = str(error)
    return results


if __name__ == "__main__":
    address, number, folder = f"127.0.0.1:{sys.argv[1]}", int(sys.argv[2]), Path(sys.argv[3])
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=number,
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    (folder / f"{number}.pickle").write_bytes(pickle.dumps(work(folder)))
