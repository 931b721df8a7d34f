import io
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import mvad_jax as mv
from mvad_jax.cli.arguments import build_parser
from mvad_jax.cli.inputs import read_input
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("command")

ADDED = ["anomaly_score", "is_anomaly", "p_value", "reason"]


def test_detect(mvad):
    summary = mvad("detect orders.csv -o scores.csv --ignore gift")
    assert "Read 400 rows and 8 columns" in summary
    assert "reference (identifier), remark (free text), gift (as asked)" in summary
    assert re.search(r"reason\nline 12 .* yes +price is 9000; about [\d.]+ expected", summary)
    written, source = (Path(name).read_text().splitlines() for name in ("scores.csv", "orders.csv"))
    assert all(
        after.startswith(f"{before},") for after, before in zip(written, source, strict=True)
    )
    scores = pd.read_csv("scores.csv")
    assert list(scores.columns[-4:]) == ADDED
    assert scores.loc[scores["is_anomaly"] == 1, "reason"].notna().all()
    assert scores["p_value"].idxmin() == scores["anomaly_score"].idxmax() == 10


def test_published_is_the_papers_form_under_any_other_settings(mvad):
    mvad("fit orders.csv -o model.mvad --method derm --published --set epochs=4 --set jitter=0.1")
    assert repr(mv.load("model.mvad")) == repr(mv.DERM.published(epochs=4, jitter=0.1))
    assert "--method from a paper: derm" in mvad("detect orders.csv --published", status=1)


def test_fit_and_score_agree_with_detect_and_with_python(mvad):
    options = "--method derm --seed 3 --contamination 0.05 --set epochs=4"
    pd.read_csv("orders.csv", parse_dates=["placed"]).to_parquet("orders.parquet")
    mvad(f"fit orders.parquet -o model.mvad {options}")
    mvad("score model.mvad orders.csv -o scored.parquet")
    mvad(f"detect orders.csv -o detected.csv {options}")
    with pytest.warns(mv.DataWarning):
        detector = mv.DERM(random_state=3, epochs=4).fit(pd.read_csv("orders.csv"))
    for scores in (pd.read_parquet("scored.parquet"), pd.read_csv("detected.csv")):
        assert_allclose(scores["anomaly_score"], detector.decision_scores_, rtol=1e-4)
        assert scores["is_anomaly"].sum() == 20


def test_pipes_and_an_earlier_output_as_input(mvad, monkeypatch):
    first = mvad("detect orders.csv -o -")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(first.encode())))
    assert mvad("detect - -o -") == first


def test_an_edited_output_gets_new_results_and_can_give_the_labels(mvad):
    mvad("detect orders.csv -o scores.csv --method gde")
    first = pd.read_csv("scores.csv")
    first.insert(10, "checked", "yes")
    first.assign(by="me").to_csv("edited.csv", index=False)
    mvad("detect edited.csv -o scores.csv --method gde --ignore checked --ignore by")
    second = pd.read_csv("scores.csv")
    assert list(second.columns[-6:]) == ["checked", "by", *ADDED]
    assert second["anomaly_score"].equals(first["anomaly_score"])

    given = read_input(build_parser().parse_args(["detect", "edited.csv", "--label", "is_anomaly"]))
    assert given.column("is_anomaly").to_pylist() == [*map(str, first["is_anomaly"])]


def test_ignored_cells_stay_out_of_the_report(mvad):
    mvad("fit orders.csv --method gde --ignore Reference -o model.mvad")
    mvad("score model.mvad orders.csv --report report.html")
    page, orders = Path("report.html").read_text(), pd.read_csv("orders.csv")
    assert orders["city"][10] in page
    assert not any(cell in page for cell in orders["reference"])


def test_the_users_own_columns_and_text_survive(mvad):
    orders = pd.read_csv("orders.csv").rename(columns={"city": "reason", "price": "=\x1b[2Jprice"})
    orders.to_csv("odd.csv", index=False)
    assert r"=\x1b[2Jprice is 9000" in mvad("detect odd.csv -o scores.csv")
    scores = pd.read_csv("scores.csv")
    assert scores["reason"].equals(orders["reason"])
    assert scores["mvad_reason"][10].startswith("'=")


def test_demo(mvad):
    assert float(mvad("demo").split("AUROC against the labels: ")[1]) > 0.9


def test_arrays_keep_their_labels_out_of_the_features(mvad):
    x, truth = samples.plane(400, 12)
    np.savez("plane.npz", X=x, y=truth)
    assert "Columns used (8)" in mvad("detect plane.npz -o scores.csv")
    assert pd.read_csv("scores.csv")["y"].tolist() == truth.tolist()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("detect absent.csv", "absent.csv: No such file"),
        ("detect orders.csv -o ./orders.csv", "orders.csv is an input"),
        ("detect orders.csv -o link.csv", "link.csv is an input"),
        ("fit orders.csv -o orders.csv", "orders.csv is an input"),
        ("score kept.csv orders.csv -o kept.csv", "kept.csv is an input"),
        ("detect orders.csv -o absent/scores.csv", "absent/scores.csv: its folder"),
        ("detect orders.csv -o scores.xlsx", "written as .csv"),
        ("detect orders.csv -o new.csv --ignore prise", "orders.csv: missing column 'prise'"),
        ("detect orders.csv --report orders.csv", "orders.csv is an input"),
        ("detect orders.csv --report kept.csv", "kept.csv exists and is not an HTML page"),
        ("demo --report link.csv", "link.csv exists and is not an HTML page"),
        ("fit orders.csv -o kept.csv", "kept.csv exists and is not a model"),
        ("detect orders.csv -o kept.csv", "kept.csv exists and is not a table of scores"),
        ("detect orders.csv --maps kept.csv", "kept.csv is a file"),
        ("detect orders.csv --contamination 7", "contamination must be"),
        ("detect orders.csv --set colour=red", "no setting 'colour'"),
        ("detect orders.csv --type price=money", "column_types must be"),
        ("detect orders.csv --method derm --label gift", "DERM cannot use --label"),
        ("detect orders.csv --method derm --view a=price", "does not take views"),
        ("detect orders.csv kept.csv", "--key"),
        ("detect kept.csv", "kept.csv: the table has no rows"),
        ("score orders.csv kept.csv", "orders.csv is not an mvad model"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(mvad, command, complaint):
    Path("kept.csv").write_text("a,b\n")
    Path("link.csv").symlink_to("orders.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (line,) = mvad(command, status=1).splitlines()
    assert complaint in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("text", "flag", "keyword"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "--skip-line 3", "skip_lines=[3]"),
        ("a;b\n1,234;1\n2,345;5\n3,456;2\n", "--decimal-comma", "decimal_comma=True"),
        ("a,b\n01/02/2024,1\n03/04/2024,5\n05/06/2024,2\n", "--day-first", "day_first=True"),
    ],
)
def test_a_remedy_is_worded_for_the_command_or_for_python(mvad, text, flag, keyword):
    Path("doubt.csv").write_text(text)
    assert flag in mvad("detect doubt.csv", status=1)
    with pytest.raises(ValueError, match=re.escape(f"read_table's {keyword}")) as refusal:
        mv.GDE().fit("doubt.csv")
    assert "--" not in str(refusal.value)


def test_a_bad_option_is_one_line(mvad):
    (line,) = mvad("detect orders.csv --method magic", status=2).splitlines()
    assert "--method" in line


def test_labels(mvad):
    known = pd.read_csv("orders.csv").assign(verdict=["ok"] * 10 + ["Fraud"] + [None] * 389)
    known.to_csv("known.csv", index=False)
    summary = mvad("detect known.csv --label verdict --anomaly-value fraud -o scores.csv")
    assert re.search(r"labels as feedback.*Left out.*verdict.*1 confirmed", summary, re.DOTALL)
    assert pd.read_csv("scores.csv")["anomaly_score"].idxmax() == 10
    assert "--anomaly-value" in mvad("detect known.csv --label verdict", status=1)


def test_views_as_column_groups_or_as_files(mvad):
    table = samples.frame(400, 12).rename_axis("id")
    table.to_csv("both.csv")
    table[list("abcd")].to_csv("left.csv")
    table[list("efgh")][::-1].to_csv("right.csv")
    summary = mvad("detect both.csv --view left=a,b,c,d --view right=e,f,g,h -o grouped.csv")
    assert re.search(r"Method: CGAE.*in view (left|right)", summary, re.DOTALL)
    mvad("fit left.csv right.csv --key id --ignore id -o model.mvad")
    mvad("score model.mvad right.csv left.csv --key id -o joined.csv --report report.html")
    grouped, joined = (pd.read_csv(name, index_col="id") for name in ("grouped.csv", "joined.csv"))
    assert_allclose(joined["anomaly_score"].sort_index(), grouped["anomaly_score"], rtol=1e-4)
    assert re.search(r'CGAE.*<th scope="row">(<[^>]*>)*row ', Path("report.html").read_text(), re.S)


def test_conditions(mvad):
    mvad("fit orders.csv --condition city -o model.mvad")
    summary = mvad("score model.mvad orders.csv --condition city --top 1")
    assert re.search(r"Method: DCVAE.*city \(as asked\).*line 12 ", summary, re.DOTALL)


def test_a_folder_of_images(mvad):
    Path("parts").mkdir()
    for number, image in enumerate(samples.stripes(400, 12)[0]):
        Image.fromarray(image).save(f"parts/{number:03}.png")
    summary = mvad("detect parts -o scores.csv --maps maps --report report.html --top 3")
    assert re.search(r"400 images.*Method: RDA.*parts/3(8[89]|9\d).png", summary, re.DOTALL)
    assert pd.read_csv("scores.csv")["file"][0] == "parts/000.png"
    assert len(list(Path("maps").iterdir())) == 3


@pytest.mark.parametrize(
    ("source", "output"), [("many.csv", "scores.csv"), ("many", "scores.parquet")]
)
def test_a_file_too_large_to_hold_keeps_every_row(mvad, source, output):
    orders = samples.orders(12_000)
    orders.loc[11_000, "price"] = 9000
    Path("many").mkdir()
    orders.to_csv("many.csv", index=False)
    for part in range(3):
        orders[4000 * part : 4000 * (part + 1)].to_parquet(f"many/part-{part}.parquet")
    options = "--memory 0.002 --method gde --contamination 0.1"
    summary = mvad(f"detect {source} -o {output} --report report.html {options}")
    assert re.search(r"Read 12,000 rows.*Sample: 390 of.*line \(row number\)", summary, re.DOTALL)
    assert re.search(r"reason\n(row 11000|line 11002) .* price is 9000", summary)
    assert "X02af8Q" in Path("report.html").read_text()
    read = pd.read_parquet if source == "many" else pd.read_csv
    scores = read(output)
    pd.testing.assert_frame_equal(scores.drop(columns=ADDED), read(source))
    assert scores["is_anomaly"].sum() == 1200
    assert (scores["reason"].fillna("") != "").equals(scores["is_anomaly"] == 1)

    mvad(f"fit {source} -o model.mvad {options}")
    mvad(f"score model.mvad {source} -o whole.parquet")
    mvad(f"score model.mvad {output} -o again.parquet --memory 0.002")
    for other in map(pd.read_parquet, ["whole.parquet", "again.parquet"]):
        assert_allclose(other["anomaly_score"], scores["anomaly_score"], rtol=1e-4)
        assert other["reason"].equals(scores["reason"].fillna(""))
    for inside in ("part-1.parquet", "new.parquet"):
        assert "a part of many" in mvad(f"detect many -o many/{inside}", status=1)


def test_images_and_conditions_too_large_to_hold(mvad):
    np.save("images.npy", samples.stripes(5000, 20)[0])
    mvad("detect images.npy --memory 0.002 -o scores.csv --report report.html --maps maps --top 2")
    assert pd.read_csv("scores.csv")["image"].tolist() == list(range(5000))
    assert sorted(map(str, Path("maps").iterdir()))[0] > "maps/residual_4979.png"
    samples.orders(12_000).to_parquet("many.parquet")
    summary = mvad("detect many.parquet --memory 0.002 --condition city -o scores.csv")
    assert re.search(r"Method: DCVAE.*Sample.*city \(as asked\)", summary, re.DOTALL)


def test_score_prints_findings_once_and_can_fail_on_them(mvad):
    mvad("fit orders.csv -o model.mvad --method gde")
    later = samples.orders(first=400)
    later.to_csv("sound.csv", index=False)
    assert "Batch: no findings" in mvad("score model.mvad sound.csv --fail-on-findings")

    later.loc[:299, "price"] *= 100
    later.loc[350, "items"] = 5000
    later.to_csv("broken.csv", index=False)
    summary = mvad("score model.mvad broken.csv")
    assert re.search(r"differs from training\n  price .* This explains all or nearly all", summary)
    assert re.search(r"does not explain:\n\n.*\nline 352 .* items is 5000.*\n$", summary)
    assert not mvad("score model.mvad broken.csv --fail-on-findings -o scores.csv", status=3)
    assert len(pd.read_csv("scores.csv")) == 400


def test_score_moves_the_threshold_for_one_run(mvad):
    mvad("fit orders.csv -o model.mvad --method gde")
    saved, score = Path("model.mvad").read_bytes(), "score model.mvad orders.csv"
    assert "Flagged: 40 of 400" in mvad(f"{score} --contamination 0.1")
    assert "no rows; the threshold is at a score of 1e+09" in mvad(f"{score} --threshold 1e9")
    assert "fitted with --contamination 0" in mvad(f"{score} --false-alarm-rate 0.1", status=1)
    assert "finite" in mvad(f"{score} --threshold nan", status=1)
    assert "not allowed" in mvad(f"{score} --threshold 1 --contamination 0.1", status=2)
    assert Path("model.mvad").read_bytes() == saved


def test_a_time_series_has_events_in_place_of_rows(mvad):
    log = samples.frame(800).rolling(10, min_periods=1).mean()
    log.insert(0, "at", pd.date_range("2024-03-01", periods=800, freq="s"))
    log.loc[500:559, "c"] += 9
    log[:400].to_csv("clean.csv", index=False)
    log[400:].to_csv("later.csv", index=False)
    mvad("fit clean.csv -o model.mvad --method gde --contamination 0")
    summary = mvad("score model.mvad later.csv --false-alarm-rate 0.02 --report report.html")
    span = "line 102 to 161 (2024-03-01 00:08:20 to 00:09:19)"
    assert re.search(rf"False alarms: up to .*reason\n{re.escape(span)}, 60 flagged", summary, re.S)
    assert span in Path("report.html").read_text()
