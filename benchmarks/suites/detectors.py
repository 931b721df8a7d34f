"""Every detector's fit, score, explain, save and load from Python, beside its nearest peer."""

import json
import subprocess
from pathlib import Path

import pandas as pd

from benchmarks.measure import in_new_process
from benchmarks.workloads import PEERS, SHAPES

PEER_LIMIT = 20


def run(data: Path) -> None:
    for shape, size in SHAPES.items():
        users = {path: name for name, (path, _) in PEERS.items()}
        peers = {path: peer(name, shape) for path, name in users.items()}
        rows = {name: ours(name, shape) | peers[path] for name, (path, _) in PEERS.items()}
        print(f"\n{shape} {size}, in seconds and GB; no peer figure means over {PEER_LIMIT} s")
        print(pd.DataFrame(rows).T.to_string(float_format="%.3g"), flush=True)


def ours(name: str, shape: str) -> dict[str, float]:
    cost = in_new_process(f"from benchmarks.one_workload import ours; ours{name, shape}")
    return json.loads(cost.printed) | {"peak": cost.gigabytes}


def peer(name: str, shape: str) -> dict[str, float]:
    source = f"from benchmarks.one_workload import peer; peer{name, shape}"
    try:
        cost = in_new_process(source, PEER_LIMIT)
    except subprocess.TimeoutExpired:
        return {}
    return json.loads(cost.printed) | {"peer's peak": cost.gigabytes}
