import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.testing import samples
from tests.models.make import HERE, new_rows

pytestmark = pytest.mark.filterwarnings("ignore::mvad_jax.DataWarning")


@pytest.fixture(scope="module")
def detector():
    return mv.GDE().fit(samples.frame())


@pytest.fixture
def batch():
    return samples.frame(seed=1)


def test_a_sound_or_empty_batch_gives_an_empty_frame(detector, batch):
    for found in map(detector.check, [batch, batch[:0], batch.iloc[0].to_dict()]):
        assert found.empty
        assert list(found.columns) == ["kind", "column", "finding", "share", "flags"]


def test_a_change_that_explains_the_flags_says_so_once(detector, batch):
    batch["c"] *= 1000
    flags = detector.predict(batch).sum()
    (found,) = detector.check(batch).itertuples()
    assert (found.kind, found.column) == ("unit", "c")
    assert found.flags == pytest.approx(flags, rel=0.1)
    assert found.finding.endswith(f"of the {flags} flags.")


def test_more_flags_are_a_finding_and_name_a_column_whose_values_look_the_same(detector, batch):
    batch["c"] = batch["c"].to_numpy()[::-1]
    (found,) = detector.check(batch).itertuples()
    assert (found.kind, found.column, found.share) == ("flags", "c", detector.predict(batch).mean())


def test_copies_of_a_flagged_row_explain_its_flags(detector, batch):
    batch.loc[0, "c"] = 50
    (found,) = detector.check(batch.iloc[[*range(100), *[0] * 300]]).itertuples()
    assert (found.kind, found.column, found.flags) == ("duplicate rows", None, 301)


def test_scores_at_hand_are_used(detector, batch):
    assert detector.check(batch, scores=np.full(400, 1e9))["kind"].tolist() == ["flags"]
    with pytest.raises(ValueError, match="a score for each of 400 rows"):
        detector.check(batch, scores=[1.0])


def test_a_stream_is_checked_as_if_it_were_held(detector):
    x = samples.plane(5000, seed=1)[0] * [1, 1, 1, 50, 1, 1, 1, 1]
    streamed, held = detector.checked(mv.stream(x, memory=2e6)), detector.checked(x)
    assert [found.column for found in held.findings] == ["d"]
    assert streamed.findings == held.findings
    assert_allclose(streamed.scores, detector.decision_function(x), rtol=1e-5)


def test_a_saved_model_checks_alike_and_holds_no_ignored_or_identifying_cell(tmp_path):
    orders = samples.orders()
    detector = mv.GDE(column_types={"city": "ignore"}).fit(orders)
    detector.save(tmp_path / "model.mvad")
    saved = (tmp_path / "model.mvad").read_bytes().lower()
    assert not any(cell.lower().encode() in saved for cell in [*orders["reference"], "Oslo"])
    later = samples.orders(first=400)
    assert detector.check(later).empty
    later["price"] = np.nan
    found = mv.load(tmp_path / "model.mvad").check(later.assign(city=None))
    assert found["column"].tolist() == ["price"]
    pd.testing.assert_frame_equal(found, detector.check(later))


def test_format_1_checks_what_it_has_the_figures_for():
    detector, rows = mv.load(HERE / "format_1" / "GDE.table.mvad"), pd.DataFrame(new_rows("table"))
    layout = detector.encoder_.layout
    number, category = layout.numbers[0], layout.categories[0]
    rows = rows.iloc[np.arange(100) % len(rows)].reset_index(drop=True)
    assert "duplicate rows" in set(detector.check(rows)["kind"])
    broken = rows.assign(**{number: 1e6 + np.arange(100), category: "never seen"})
    found = detector.check(broken)
    assert {(number, "shift"), (category, "new categories")} <= {
        *zip(found.column, found.kind, strict=True)
    }


def test_views_and_images_are_checked_too():
    detector, rows = mv.load(HERE / "format_2" / "CGAE.table.mvad"), new_rows("table")
    assert "view" in detector.check(rows).columns
    detector, images = mv.load(HERE / "format_2" / "RDA.images.mvad"), new_rows("images")
    assert detector.check(images[[0] * 50])["kind"][0] == "duplicate rows"


def test_consecutive_flags_are_one_event(detector, batch):
    batch.loc[[0, 10, 11, 12, 398, 399], "c"] = [30, 30, 90, 30, 30, 60]
    events = detector.events(batch)
    assert_array_equal(
        events.drop(columns="score"), [[0, 0, 1, 0], [10, 12, 3, 11], [398, 399, 2, 399]]
    )
    assert detector.events(batch[20:30]).empty
    assert detector.events(batch, pause=9)["last"].tolist() == [12, 399]
    assert len(detector.events(batch, pause=8)) == 3
