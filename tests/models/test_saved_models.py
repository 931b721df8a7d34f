"""Model files saved by earlier releases still open, with equal scores, flags and reasons."""

import inspect
import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.storable import STORABLE
from tests.models.make import HERE, findings, new_rows

FILES = sorted(HERE.glob("format_*/*.mvad"))


def test_every_detector_has_a_file():
    assert {path.name.split(".")[0] for path in FILES} == set(mv.DETECTOR_MODULES)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_findings_are_unchanged(path):
    detector = mv.load(path)
    scores = detector.decision_function(new_rows(path.name.split(".")[1]))
    assert_allclose(scores, json.loads(path.with_suffix(".json").read_text()), rtol=2e-3, atol=1e-3)
    recorded = json.loads((path.parent / "findings.json").read_text())[path.stem]
    found = findings(path.stem, detector)
    for name in {"threshold", "shares"} & recorded.keys():
        assert_allclose(found.pop(name), recorded.pop(name), rtol=2e-3, atol=5e-3)
    assert found == recorded
    if detector.fitted_.rule.contamination == "auto":
        threshold = detector.threshold_
        assert detector.set_threshold("auto").threshold_ == pytest.approx(threshold, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "attribute", "shape"),
    [
        ("SRR.table", "kept_by_round_", (3, 80)),
        ("SRR.table", "anomaly_share_", ()),
        ("SPADE.table", "cuts_", (5, 2)),
        ("AutoDetector.table.labelled", "pseudo_labels_", (80,)),
        ("AutoDetector.table.conditioned", "conditions_", (2,)),
        ("GDE.table.sampled", "sampled_rows_", (39,)),
    ],
)
def test_format_1_opens_whole_and_can_be_saved_again(name, attribute, shape, tmp_path):
    detector = mv.load(HERE / "format_1" / f"{name}.mvad")
    detector.save(tmp_path / "again.mvad")
    value = getattr(detector, attribute)
    assert np.shape(value) == shape
    assert_array_equal(getattr(mv.load(tmp_path / "again.mvad"), attribute), value)


def test_a_migrated_file_takes_no_tuned_number_from_todays_defaults(monkeypatch):
    def complete_only(record):
        def build(**fields):
            assert set(inspect.signature(record).parameters) - set(fields) == set(), record
            return record(**fields)

        return build

    mv.load(FILES[0])  # Makes every record known.
    for name, record in STORABLE.items():
        if record.__module__.startswith("mvad_jax.methods."):
            monkeypatch.setitem(STORABLE, name, complete_only(record))
    for path in FILES:
        mv.load(path)


def test_scoring_reads_its_tuned_numbers_from_the_file(tmp_path):
    detector, rows = mv.load(HERE / "format_1" / "CGAE.table.mvad"), new_rows("table")
    before, trained = detector.diagnose(rows), detector.fitted_.trained
    tuning = trained.method.tuning._replace(isolation_onset=100.0)
    trained = replace(trained, method=replace(trained.method, tuning=tuning))
    detector.attach(replace(detector.fitted_, trained=trained)).save(tmp_path / "retuned.mvad")
    assert before["isolation"].max() > 0.1
    assert mv.load(tmp_path / "retuned.mvad").diagnose(rows)["isolation"].max() < 1e-6
