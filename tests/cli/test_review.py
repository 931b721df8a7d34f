"""`mvad review` and `mvad evaluate`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mvad_jax as mv
from mvad_jax.cli.evaluating import _CURVES_FILE
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("command")

HARMLESS, REAL = list(range(30)), [40, 41]


@pytest.fixture
def scored(mvad):
    """A model, and its output for a day with one harmless cause and two real errors."""
    samples.frame(seed=1).assign(verdict=None).to_csv("old.csv", index=False)
    day = samples.frame()
    day.loc[HARMLESS, "a"] += 4
    day.loc[REAL, "e"] -= 3
    day.to_csv("day.csv", index=False)
    mvad("fit old.csv -o model.mvad --method gde")
    mvad("score model.mvad day.csv -o scores.csv")
    return pd.read_csv("scores.csv")


def flagged(model="model.mvad"):
    return mv.load(model).predict("day.csv").nonzero()[0].tolist()


def download(scores, rows, verdict):
    """As a report writes it."""
    table = scores.loc[rows, ["anomaly_score"]].assign(verdict=verdict)
    table.to_csv("verdicts.csv", index_label="row")


def test_an_output_file_with_verdicts_teaches_the_model(mvad, scored):
    assert flagged() == HARMLESS + REAL
    scored["Verdict"] = pd.Series({0: "no", 1: "FALSE", 2: "0", 3: "No", 40: "Yes"})
    scored.to_csv("scores.csv", index=False, sep=";", decimal=",")
    printed = mvad("review model.mvad scores.csv -o taught.mvad --top 3")
    assert "Verdicts read: 1 true, and 4 false" in printed
    assert "Flagged: 32 of these rows before, and 2 now" in printed
    assert "reason\nline 43 " in printed
    assert (flagged(), flagged("taught.mvad")) == (HARMLESS + REAL, REAL)
    assert "1 confirmed, and 4 rejected" in mvad("score taught.mvad day.csv")


def test_queues_go_round_without_a_row_twice_and_keep_their_verdicts(mvad, scored):
    assert "Wrote 1.csv\n" in mvad("review model.mvad scores.csv --queue 1.csv --top 8")
    first = pd.read_csv("1.csv")
    assert list(first) == [*scored, "verdict"]
    first.assign(verdict=first["reason"].str.startswith("e ")).to_csv("1.csv", index=False)
    assert "holds verdicts" in mvad("review model.mvad day.csv --queue 1.csv", 1)
    mvad("review model.mvad 1.csv --data day.csv --queue 2.csv")
    assert len({*first["b"], *pd.read_csv("2.csv")["b"]}) == 28
    assert "No row is left" in mvad("review model.mvad 1.csv")


def test_downloads_count_whichever_round_their_report_is_from(mvad, scored):
    download(scored, [0, 1], "false")
    assert "--data FILE" in mvad("review model.mvad verdicts.csv", 1)
    mvad("review model.mvad verdicts.csv --data day.csv")
    mvad("score model.mvad day.csv -o second.csv")
    for scores, rows in ((scored, [2, 3]), (pd.read_csv("second.csv"), [4, 5])):
        download(scores, rows, "false")
        mvad("review model.mvad verdicts.csv --data day.csv")
    assert flagged() == REAL
    assert len(mv.load("model.mvad").fitted_.feedback.adjustment.weights) == 6


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: pd.read_csv("day.csv").drop(35).to_csv("day.csv", index=False), "on line 4"),
        (lambda: Path("old.csv").replace("day.csv"), "3 of its 3 scores"),
        (lambda: samples.frame(30).to_csv("day.csv", index=False), "line 4: its row is not"),
        (lambda: Path("verdicts.csv").write_text("row,verdict\n3,maybe\n4,true\n"), "'maybe'"),
        (lambda: Path("verdicts.csv").write_text("row,verdict\n3,\n4,\n"), "no row has a verdict"),
        (lambda: Path("verdicts.csv").write_text("line,verdict\n3,no\n"), "a column 'row'"),
    ],
)
def test_verdicts_on_the_wrong_rows_leave_the_model_as_it_was(mvad, scored, spoil, message):
    download(scored, [0, 1, 41], ["false", "false", "true"])
    spoil()
    before = Path("model.mvad").read_bytes()
    assert message in mvad("review model.mvad verdicts.csv --data day.csv", 1)
    assert Path("model.mvad").read_bytes() == before


def test_a_cell_that_the_output_guarded_is_read_back_as_it_was(mvad):
    table = samples.frame()[[*"abcde"]].assign(team=np.resize(["@ops", "=sales"], 400))
    table.to_csv("day.csv", index=False)
    mvad("fit day.csv -o model.mvad --method gde")
    mvad("review model.mvad day.csv --queue queue.csv --top 2")
    queue = pd.read_csv("queue.csv")
    assert queue["team"].str.startswith("'").all()
    queue.assign(verdict=True).to_csv("queue.csv", index=False)
    mvad("review model.mvad queue.csv")
    assert {*np.flatnonzero(table["a"].round(9).isin(queue["a"].round(9)))} <= {*flagged()}


def test_images_are_found_by_their_files(mvad):
    Path("parts").mkdir()
    for at, image in enumerate(samples.stripes(40)[0]):
        Image.fromarray(image).save(f"parts/{at:02}.png")
    mvad("fit parts -o model.mvad --method gde")
    mvad("score model.mvad parts -o scores.csv")
    pd.read_csv("scores.csv").loc[[7]].assign(verdict=1).to_csv("scores.csv", index=False)
    mvad("review model.mvad scores.csv --data parts")
    assert mv.load("model.mvad").predict(mv.read_dataset("parts"))[7]


def test_evaluate_and_the_warning_of_a_label(mvad):
    table = samples.frame(400, 12).assign(kind=["fine"] * 388 + ["fraud"] * 12)
    table.to_csv("known.csv", index=False)
    assert "kind looks like a label" in mvad("detect known.csv --method gde")
    assert "a label" not in mvad("fit known.csv -o model.mvad --method gde --ignore kind")
    command = "evaluate known.csv --truth kind --anomaly-value fraud"
    printed = mvad(f"{command} --method gde --model model.mvad -o results.csv --curves curves.png")
    results = pd.read_csv("results.csv", index_col=0)
    assert list(results.index) == ["AutoDetector", "model.mvad", "GDE", "IsolationForest"]
    assert "12 anomalies in 400 rows" in printed
    assert f"{results['auroc_low'].iloc[-1]:.3f}-{results['auroc_high'].iloc[-1]:.3f}" in printed
    assert results.loc["GDE", "auroc"] == results.loc["model.mvad", "auroc"] > 0.9
    assert _CURVES_FILE.includes(Path("curves.png"))
    Image.new("L", (4, 4)).save("photo.png")
    for option in ("--curves photo.png", "-o orders.csv"):
        assert "left as it is" in mvad(f"{command} {option}", 1)
