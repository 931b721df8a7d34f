"""Add the model files that the current format lacks. None is replaced.

Names such as DERM.table, given as arguments, limit it to those.
"""

import json
import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mvad_jax as mv
from mvad_jax.fitting.model_file import FORMAT_VERSION
from mvad_jax.testing import samples
from tests.detectors.cases import CASES
from tests.photographs import write_tiny_backbone

HERE = Path(__file__).parent
SMALL = {"hidden": (8, 4), "epochs": 3}
EXPLAINED = (
    "AutoDetector.table",
    "AutoDetector.table.clean",
    "CGAE.table",
    "CVAE.table.conditioned",
    "GDE.table",
)


def new_rows(kind):
    """Rows to score that depend on no random generator."""
    if kind == "images":
        return (np.arange(4 * 64).reshape(4, 8, 8) * 37 % 251).astype(np.uint8)
    if kind == "wide":
        return np.split(np.sin(np.arange(4 * 74).reshape(4, 74)), [70], axis=1)
    return pd.DataFrame(
        {
            "items": [1, 8, None, 3],
            "city": ["Oslo", "Quito", "Pune", None],
            "price": [9.0, 20.0, 40.0, 1e9],
            "gift": [True, False, False, True],
            "placed": ["2024-01-01 05:00", "2031-06-07 23:10", None, "2024-02-29 12:00"],
        }
    )


def findings(name, detector):
    """What a model says of `new_rows` besides their scores. Explaining is slow to compile."""
    rows = new_rows(name.split(".")[1])
    found = {"threshold": detector.threshold_, "flags": detector.predict(rows).tolist()}
    if name in EXPLAINED:
        reasons = detector.explain(rows, top=1)
        found |= {"columns": reasons["column"].tolist(), "shares": reasons["share"].tolist()}
    return found


def recipes():
    """By file name, a function that gives the fitted detector."""
    table, images = samples.orders(80)[new_rows("table").columns], samples.stripes(80)[0]
    long_table = samples.orders(400)[table.columns].to_dict("records")
    wide = np.split(np.random.default_rng(0).normal(size=(80, 74)), [70], axis=1)
    labels = np.select([np.arange(80) < 8, np.arange(80) >= 76], [0, 1], -1)
    dear = np.where(table["price"] > 40, "dear", "cheap")
    views = {"left": ["items", "city"], "right": ["price", "gift", "placed"]}
    found = {
        "AutoDetector.table.clean": lambda: mv.AutoDetector(contamination=0).fit(table),
        "AutoDetector.table.conditioned": lambda: mv.AutoDetector().fit(table, condition=dear),
        "AutoDetector.table.labelled": lambda: mv.AutoDetector().fit(table, labels=labels),
        "AutoDetector.table.views": lambda: mv.AutoDetector(views=views).fit(table),
        "CGAE.wide.projected": lambda: mv.CGAE(components=4, **SMALL).fit(wide),
        "CVAE.table.conditioned": lambda: mv.CVAE(**SMALL).fit(table, condition=dear),
        "DCVAE.images.contrasted": lambda: mv.DCVAE(contrast=0.5, **SMALL).fit(
            images, condition=np.arange(80) % 3
        ),
        "GDE.table.calibrated": lambda: (
            mv.GDE().fit(table).set_threshold(calibration=long_table[80:], false_alarm_rate=0.05)
        ),
        "GDE.table.sampled": lambda: mv.GDE().fit(mv.stream(long_table, memory=2e5)),
        "RDA.table.cells": lambda: mv.RDA(penalty="cell", **SMALL).fit(table),
        "SRR.images.backbone": lambda: mv.SRR(representation="backbone", patches=16).fit(images),
        "SRR.images.cutpaste": lambda: mv.SRR(representation="cutpaste", epochs=3).fit(images),
    }
    for case in (case for case in CASES if not case.variant):
        small = {name: value for name, value in SMALL.items() if name in case.build().get_params()}
        for kind in case.samples:
            data = images if kind == "images" else table
            found[f"{case.name}.{kind}"] = lambda c=case, x=data, s=small: c.fit(x, **s)
    return found


def main():
    warnings.simplefilter("ignore")
    folder = HERE / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    record = folder / "findings.json"
    found = json.loads(record.read_text()) if record.exists() else {}
    for name, fit in recipes().items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        if not (path := folder / f"{name}.mvad").exists():
            detector = fit()
            detector.save(path)
            scores = detector.decision_function(new_rows(name.split(".")[1])).tolist()
            path.with_suffix(".json").write_text(json.dumps(scores) + "\n")
        if name not in found:
            found[name] = findings(name, mv.load(path))
    lines = (f"{json.dumps(name)}: {json.dumps(found[name])}" for name in sorted(found))
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MVAD_BACKBONE"] = str(write_tiny_backbone(Path(scratch)))
        main()
