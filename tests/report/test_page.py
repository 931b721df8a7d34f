import copy
import dataclasses
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import mvad_jax as mv
from mvad_jax.data.frames import as_table
from mvad_jax.data.table import Table
from mvad_jax.fitting.fitted import Choice
from mvad_jax.report.page import write_page, write_report
from mvad_jax.report.ranking import rank
from mvad_jax.testing import samples

SCRIPT = Path(mv.__file__).parent / "report/templates/review.js"

pytestmark = [
    pytest.mark.xdist_group("report"),
    pytest.mark.filterwarnings("ignore::mvad_jax.DataWarning"),
]


class Page(HTMLParser):
    """A report as an element tree. A tag that is not closed in its turn fails the test."""

    def __init__(self, path):
        super().__init__()
        self.source, self.builder, self.open = path.read_text("utf-8"), TreeBuilder(), []
        self.feed(self.source)
        self.root = self.builder.close()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        self.open.append(tag)
        if tag in ("meta", "img", "input"):
            self.handle_endtag(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)

    def texts(self, path):
        return [" ".join("".join(found.itertext()).split()) for found in self.root.iterfind(path)]

    def section(self, name):
        return "".join(self.texts(f".//section[@id='{name}']"))

    def marked(self, row):
        """The marked cells of one shown row, by the heading above them."""
        headings = self.texts(".//table[@class='rows']/thead/tr/th")
        cells = self.root.find(".//table[@class='rows']/tbody")[row]
        return {
            heading: "".join(cell.itertext())
            for heading, cell in zip(headings, cells, strict=True)
            if cell.find("mark") is not None
        }


@pytest.fixture
def report(tmp_path):
    def written(detector, X, **options):
        write_report(detector, X, tmp_path / "report.html", **{"top": 5} | options)
        return Page(tmp_path / "report.html")

    return written


@pytest.fixture(scope="module")
def fitted():
    return mv.GDE().fit(samples.frame())


@pytest.fixture
def spoilt():
    frame = samples.frame()
    frame.loc[17, "g"] = 1048.0
    return frame


def test_the_page_gives_the_count_the_guilty_cell_and_the_reason(report, fitted, spoilt):
    page = report(fitted, spoilt, title="pumps.csv")
    assert page.texts(".//h1") == [f"{fitted.predict(spoilt).sum()} of 400 rows flagged"]
    assert page.texts("head/title") == ["Anomaly report: pumps.csv"]
    assert page.texts(".//table[@class='rows']/tbody/tr/th/bdi") == [
        f"row {row}" for row in np.argsort(-fitted.decision_function(spoilt))[:5]
    ]
    assert page.marked(0) == {"g": "1048"}
    assert page.texts(".//td[@class='why']")[0].startswith("g is 1048; about ")
    assert "Training curve" not in page.source


def test_users_text_stays_text_and_nothing_is_fetched(report):
    name, cell = '<script>"温度"$\\x$', "<img src=x onerror=a()>"
    orders = samples.orders().rename(columns={"items": name, "remark": "</svg><b>"})
    orders.loc[3, [name, "city"]] = 9000, cell
    page = report(mv.GDE().fit(orders), orders, title="</title><iframe>\udcff")

    assert page.marked(0)[name] == "9000"
    assert cell in page.texts(".//td")
    assert any(text.startswith(f"{name} is 9000") for text in page.texts(".//svg//text"))
    assert "Free text (1) </svg><b>" in page.section("columns")
    assert [e.text for e in page.root.iter("script")] == [SCRIPT.read_text()]
    assert not {"img", "iframe", "link"} & {e.tag for e in page.root.iter()}
    links = [v for e in page.root.iter() for k, v in e.items() if k.endswith(("href", "src"))]
    assert all(link.startswith("#") for link in links)
    policy = page.root.find("head/meta[@http-equiv='Content-Security-Policy']").get("content")
    assert policy.startswith("default-src 'none'")


@pytest.mark.parametrize(
    ("form", "heading"),
    [
        (lambda frame, _: frame.to_numpy(), "g"),
        (lambda frame, _: frame.rename(columns=str.upper).iloc[:, ::-1], "G"),
        (lambda frame, detector: detector.read(frame), "g"),
        (lambda frame, _: frame.iloc[17].to_dict(), "g"),
    ],
    ids=["array", "reordered", "already read", "one record"],
)
def test_the_mark_follows_the_column_in_any_form_of_input(report, fitted, spoilt, form, heading):
    assert report(fitted, form(spoilt, fitted)).marked(0) == {heading: "1048"}


def test_a_frames_own_index_names_the_rows(report, fitted, spoilt):
    page = report(fitted, spoilt.set_axis([f"P-{row}" for row in range(400)]))
    assert page.texts(".//tbody/tr/th/bdi")[0] == "index P-17"


def test_ranked_rows_are_not_scored_again(tmp_path, fitted, spoilt, monkeypatch):
    table = as_table(spoilt)
    table = Table(table.names, table.columns, lines=np.arange(400) + 2)
    source = fitted.read(table)
    ranking = rank(fitted, source, fitted.decision_function(source), 5)
    monkeypatch.setattr(mv.Detector, "decision_function", None)
    write_page(tmp_path / "page.html", fitted, source, ranking, table, table.place)
    assert Page(tmp_path / "page.html").texts(".//tbody/tr/th/bdi")[0] == "line 19"


def test_it_says_what_was_picked_and_when_nothing_is_flagged(report, fitted):
    choice = Choice(mv.SRR(), "Picked SRR for a table.")
    detector = fitted.copy().attach(dataclasses.replace(fitted.fitted_, choice=choice))
    page = report(detector, samples.frame() / 10)
    assert page.texts(".//h1") == ["Nothing flagged in 400 rows"]
    assert re.search("Method ?SRR Picked SRR for a table", page.texts(".//header")[0])


def test_it_describes_the_threshold_in_force_and_not_the_settings(report, fitted):
    detector = copy.copy(fitted).set_threshold(0.05).set_params(contamination=0.2)
    text = " ".join(report(detector, samples.frame()).texts(".//p"))
    assert "to flag 5% of the training rows" in text
    assert "20%" not in text


@pytest.mark.parametrize(
    ("clean_rows", "words"), [(200, "at most 1% of normal"), (19, "up to 5% of normal ones")]
)
def test_a_false_alarm_rate_is_promised_only_with_enough_rows(report, fitted, clean_rows, words):
    detector = copy.copy(fitted).set_threshold(calibration=samples.frame(clean_rows, seed=1))
    assert words in report(detector, samples.frame()).section("scores")


def test_the_page_does_not_grow_with_the_rows(report, fitted):
    few, many = (report(fitted, samples.frame(rows, rows // 100)) for rows in (1000, 100_000))
    assert len(many.source) < 1.2 * len(few.source) < 200_000


def test_a_wide_table_shows_its_guilty_columns_first(report):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 500))).add_prefix("s")
    detector = mv.GDE().fit(wide)
    wide.loc[8, "s444"] = 1e6
    page = report(detector, wide)
    assert page.texts(".//th[@class='cell']")[0] == "s444"
    assert "Of 500 columns, 40 are shown" in page.section("highest")
    assert len(page.texts(".//section[@id='columns']//li")) == 500


def test_views_are_diagnosed(report):
    x, _ = samples.plane()
    detector = mv.CGAE(epochs=2).fit({"left": x[:, :4], "right": x[:, 4:]})
    x[17, 6] = 1048
    page = report(detector, {"right": x[:, 4:], "left": x[:, :4]})
    assert page.marked(0) == {"view rightcolumn 2": "1048"}
    assert {"left", "right", "row 17", "attribute"} <= set(
        page.texts(".//section[@id='views']//text")
    )
    assert "Training curve" in page.section("model")


def test_images_come_with_residual_maps_and_take_a_condition(report):
    images, _ = samples.stripes(anomalies=4)
    shifts = ["day", "night"] * 100
    detector = mv.CVAE(epochs=1).fit(images, condition=shifts)
    page = report(detector, images, condition=shifts)
    highest = detector.decision_function(images, condition=shifts).argmax()
    assert page.texts(".//figcaption/b")[0] == f"row {highest}"
    pictures = [image.get("src") for image in page.root.iter("img")]
    assert len(set(pictures)) == 5 + 4
    assert all(picture.startswith("data:image/") for picture in pictures)


def test_one_input_gives_one_file_whatever_the_users_plot_style(report, fitted, spoilt):
    usual = report(fitted, spoilt).source
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        assert report(fitted, spoilt).source == usual
        assert mpl.rcParams["font.size"] == 30


def test_bad_input_is_refused_and_leaves_no_file(tmp_path, report, fitted, spoilt):
    with pytest.raises(ValueError, match="at least one row"):
        report(fitted, spoilt[:0])
    with pytest.raises(ValueError, match="top must be"):
        report(fitted, spoilt, top=0)
    with pytest.raises(mv.NotFittedError):
        report(mv.GDE(), spoilt)
    assert not list(tmp_path.iterdir())


def test_ignored_cells_appear_neither_as_column_nor_as_index_nor_in_old_reasons(report):
    table = samples.frame()
    emails = [f"person{row}@example.org" for row in range(len(table))]
    table = table.assign(email=emails, anomaly_score=1.0, reason=emails)
    detector = mv.GDE(column_types={"email": "ignore"}).fit(table)
    shouted = table.rename(columns=str.upper)
    for data in (table.set_index("email", drop=False), shouted, table.to_numpy()):
        page = report(detector, data)
        assert "@example.org" not in page.source
        assert "email" in page.section("columns")


def test_all_flagged_rows_are_shown_up_to_the_limit_and_every_cause_is_among_them(report, fitted):
    frame = samples.frame(2000, seed=1)
    frame.loc[:1199, "a"] += 500
    frame.loc[1200:1204, "b"] -= 30
    page = report(fitted, frame, top=None)
    rows = [int(row.get("data-row")) for row in page.root.iterfind(".//tr[@data-row]")]
    assert len(rows) == 1000
    assert set(range(1200, 1205)) <= set(rows)
    assert re.search(r"limited to 1,000 rows; 20\d more are flagged", page.section("highest"))
    assert re.search(
        r"1,200 rows a has changed in this batch.* 5 rows b is too low \(such as -(29|30)",
        page.section("causes"),
    )
    assert re.search(r"a has shifted.*This explains all or nearly all", page.section("batch"))
    assert page.root.find(".//main")[0].get("id") == "batch"


def test_a_cause_says_what_its_rows_have_in_common(report):
    orders = samples.orders()
    detector = mv.GDE().fit(orders)
    orders.loc[orders.index[orders["city"] == "Lima"][:15], "price"] = 9000
    assert re.search(
        "15 rows price is too high .*, where city is Lima",
        report(detector, orders).section("causes"),
    )


def test_duplicate_rows_are_listed(report, fitted):
    page = report(fitted, samples.frame().iloc[[*range(397), 3, 3, 9]].reset_index(drop=True))
    assert "3 rows repeat an earlier one" in page.section("duplicates")
    assert "3 timesrow 3, row 397, row 398 2 timesrow 9, row 399" in page.section("duplicates")
