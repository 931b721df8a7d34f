"""The report in Chromium, which is found on PATH or named by CHROMIUM."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect, sync_playwright

import mvad_jax as mv
from mvad_jax.cli import main
from mvad_jax.testing import samples

pytestmark = pytest.mark.filterwarnings("ignore::mvad_jax.DataWarning")

MARKUP = '</script><img src=x onerror="document.title=1">'
SHOWN = "[data-row]:visible"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it or Chrome in the variable CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture(params=[1280, 375], ids=["wide", "narrow"])
def page(browser, request):
    """A tab that may neither fetch anything nor meet an error."""
    context = browser.new_context(viewport={"width": request.param, "height": 800})
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model, a batch with 60 high prices and 7 high counts, and the report on it."""
    folder, names = tmp_path_factory.mktemp("review"), {"items": MARKUP}
    detector = mv.GDE(column_types={"remark": "ignore"}).fit(samples.orders().rename(columns=names))
    batch = samples.orders(first=400)
    batch.loc[100:159, "price"] = 900 + 50.0 * np.arange(60)
    batch.loc[300:306, "items"] = 500
    batch.loc[302, "reference"] = MARKUP
    batch.rename(columns=names).to_csv(folder / "batch.csv", index=False)
    detector.save(folder / "model.mvad")
    mv.write_report(detector, folder / "batch.csv", folder / "report.html", title=MARKUP)
    return folder


@pytest.fixture
def report(page, folder):
    page.goto((folder / "report.html").as_uri())
    return page


def rows(page):
    return page.locator(SHOWN).evaluate_all("items => items.map(item => +item.dataset.row)")


def mark(page, row, verdict):
    page.locator(f'[data-row="{row}"]').get_by_role("button", name=verdict).click()


def downloaded(page, path):
    with page.expect_download() as coming:
        page.get_by_role("button", name="Download verdicts").click()
    coming.value.save_as(path)
    return pd.read_csv(path)


def test_findings_come_first_and_users_text_stays_text(report):
    expect(report.locator("#batch")).to_be_in_viewport()
    expect(report.locator("#batch")).to_contain_text("price")
    expect(report.locator("#causes")).to_contain_text(f"{MARKUP} is too high")
    assert report.title() == f"Anomaly report: {MARKUP}"
    assert report.locator("img").count() == 0


def test_rows_are_filtered_by_cause_text_and_verdict(report):
    assert {*range(100, 160), *range(300, 307)} <= set(rows(report))
    report.locator("#causes tr", has_text="7 rows").get_by_role("button").click()
    assert sorted(rows(report)) == [*range(300, 307)]
    mark(report, 301, "True")
    report.get_by_label("Verdict", exact=True).select_option("Not marked")
    expect(report.get_by_role("status")).to_contain_text("Showing 6 of")
    report.get_by_label("Cause").select_option("Any cause")
    report.get_by_label("Search").fill("x001f5Q")
    assert rows(report) == [101]


def test_columns_sort_as_numbers_both_ways(report):
    price = report.get_by_role("button", name="price")
    price.click()
    assert rows(report)[-60:] == [*range(100, 160)]
    price.click()
    assert rows(report)[:60] == [*range(159, 99, -1)]
    report.get_by_role("button", name="Row").click()
    assert rows(report) == sorted(rows(report))


def test_marks_outlast_a_reload_and_are_downloaded(report, folder, tmp_path):
    expect(report.get_by_role("button", name="Download verdicts")).to_be_disabled()
    for row, verdict in [(159, "True"), (120, "False"), (120, "False"), (300, "True")]:
        mark(report, row, verdict)
    report.get_by_label("Cause").select_option(index=2)
    report.locator('[name="rest"][value="false"]').click()
    report.reload()
    verdicts = downloaded(report, tmp_path / "verdicts.csv")
    assert list(verdicts.columns) == ["row", "anomaly_score", "verdict"]
    assert verdicts["row"].tolist() == [159, *range(300, 307)]
    assert verdicts["verdict"].tolist() == [True] * 2 + [False] * 6
    scores = mv.load(folder / "model.mvad").decision_function(folder / "batch.csv")
    assert_allclose(verdicts["anomaly_score"], scores[verdicts["row"]], rtol=1e-7)

    report.on("dialog", lambda question: question.accept())
    report.get_by_role("button", name="Clear").click()
    expect(report.get_by_role("status")).to_contain_text("0 true, 0 false")


def test_the_command_learns_from_the_download(report, folder, tmp_path, capsys):
    mark(report, 159, "True")
    for row in (300, 301):
        mark(report, row, "False")
    downloaded(report, verdicts := tmp_path / "verdicts.csv")
    model, batch, taught = folder / "model.mvad", folder / "batch.csv", tmp_path / "taught.mvad"
    assert main([*map(str, ["review", model, verdicts, "--data", batch, "-o", taught])]) == 0
    assert "Verdicts read: 1 true, and 2 false" in capsys.readouterr().out
    before, after = (mv.load(path).decision_function(batch) for path in (model, taught))
    assert (after > after[300]).sum() > (before > before[300]).sum()


def test_images_can_be_marked(page, tmp_path):
    images, _ = samples.stripes(anomalies=4)
    mv.write_report(mv.DERM(epochs=1).fit(images), images, tmp_path / "images.html", top=4)
    page.goto((tmp_path / "images.html").as_uri())
    _, second, *_ = rows(page)
    mark(page, second, "True")
    page.get_by_label("Verdict", exact=True).select_option("Marked true")
    assert rows(page) == [second] == downloaded(page, tmp_path / "verdicts.csv")["row"].tolist()


def test_without_scripts_the_page_reads_the_same_and_offers_no_buttons(browser, folder):
    page = browser.new_page(java_script_enabled=False)
    page.goto((folder / "report.html").as_uri())
    assert page.locator(SHOWN).count() >= 67
    assert page.locator("#tools:visible, .marks:visible").count() == 0
    page.close()
