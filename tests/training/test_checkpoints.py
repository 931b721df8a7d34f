import os

import pytest
from numpy.testing import assert_array_equal

import mvad_jax as mv
from mvad_jax.testing import samples
from mvad_jax.training import checkpoints, chunks
from mvad_jax.training.devices import on_accelerator
from tests.detectors.cases import CASES


@pytest.fixture
def steps_run(monkeypatch):
    """Counts training steps, and presses Ctrl-C once `limit` is passed."""
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    count = {"steps": 0, "limit": float("inf")}

    def counting(loop, steps_in):
        def run(*arguments, **options):
            if count["steps"] > count["limit"]:
                raise KeyboardInterrupt
            count["steps"] += steps_in(arguments[-1])
            return loop(*arguments, **options)

        return run

    monkeypatch.setattr(chunks, "_some_steps", counting(chunks._some_steps, int))
    monkeypatch.setattr(chunks, "all_steps", counting(chunks.all_steps, lambda deal: deal.steps))
    if on_accelerator():  # It reports a chunk only once the next is under way.
        monkeypatch.setattr(chunks, "_MOST_STEPS", 10)
    return count


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.name, marks=pytest.mark.xdist_group(case.name))
        for case in CASES
        if case.name in ("DERM", "SPADE", "RDA")
    ],
)
def test_an_interrupted_fit_resumes_to_the_same_result(
    case, steps_run, tmp_path, monkeypatch, caplog
):
    tmp_path /= "run [1] *?{é}"
    whole = case.fit(samples.frame())
    total = steps_run["steps"]
    steps_run.update(steps=0, limit=total // (2 if on_accelerator() else 8))
    with pytest.raises(KeyboardInterrupt):
        case.fit(samples.frame(), checkpoint=tmp_path)

    steps_run.update(limit=float("inf"))
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 1000)
    other = case.fit(samples.frame(seed=1), checkpoint=tmp_path)
    assert_array_equal(other.decision_scores_, case.fit(samples.frame(seed=1)).decision_scores_)
    steps_run.update(steps=0)
    resumed = case.fit(samples.frame(), checkpoint=tmp_path)
    assert steps_run["steps"] < total
    assert_array_equal(resumed.decision_scores_, whole.decision_scores_)
    assert_array_equal(resumed.history_["loss"], whole.history_["loss"])
    assert not list(tmp_path.iterdir())
    assert not [record for record in caplog.records if record.name == "absl"]


@pytest.mark.skipif(os.sep != "/", reason="a backslash is the separator")
def test_a_folder_that_could_not_be_resumed_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no backslash"):
        mv.DERM(checkpoint=tmp_path / "a\\b").fit(samples.frame())


def test_an_unseeded_fit_cannot_resume(tmp_path):
    with pytest.raises(ValueError, match="checkpoint needs a random_state"):
        mv.DERM(random_state=None, checkpoint=tmp_path).fit(samples.frame())
