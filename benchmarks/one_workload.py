"""One detector or peer on one table, timed from inside a process of its own."""

import importlib
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.measure import seconds

EXPLAINED_ROWS = 100


def ours(name: str, shape: str) -> None:
    import mvad_jax as mv

    x, detector = workloads.table(shape), getattr(mv, name)()
    rows, few, known = x, x[:EXPLAINED_ROWS], {}
    if detector.input_kinds == ("views",):
        rows, few = (np.array_split(part, 2, axis=1) for part in (rows, few))
    if name == "SPADE":
        known = {"labels": workloads.labels(len(x))}
    if hasattr(detector, "contrast"):
        known = {"condition": workloads.conditions(len(x))}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.mvad"
        jobs = {
            "fit, cold": lambda: detector.fit(rows, **known),
            "fit": lambda: detector.fit(rows, **known),
            "score": lambda: detector.decision_function(rows),
            "explain, cold": lambda: detector.explain(few),
            "explain": lambda: detector.explain(few),
            "save": lambda: detector.save(path),
            "load": lambda: mv.load(path),
        }
        print(json.dumps({job: seconds(work) for job, work in jobs.items()}))


def peer(name: str, shape: str) -> None:
    path, settings = workloads.PEERS[name]
    module, _, kind = path.rpartition(".")
    x, model = workloads.table(shape), getattr(importlib.import_module(module), kind)(**settings)
    if name == "SPADE":
        labels = workloads.labels(len(x))
        known = labels >= 0
        # Our fit scores its rows too, as PyOD's does.
        fit = seconds(lambda: model.fit(x[known], labels[known]).predict_proba(x))
        score = seconds(lambda: model.predict_proba(x))
    else:
        fit, score = seconds(lambda: model.fit(x)), seconds(lambda: model.decision_function(x))
    print(json.dumps({"peer's fit": fit, "peer's score": score}))
