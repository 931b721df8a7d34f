"""The default on a table of the kind that people own. One shape of table compiles once."""

import functools

import numpy as np
import pandas as pd
import pytest

import mvad_jax as mv
from mvad_jax.report.wording import causes_in

pytestmark = [
    pytest.mark.xdist_group("judgement"),
    pytest.mark.filterwarnings("ignore::mvad_jax.DataWarning"),
]

ROWS = 3000
COUNTRIES = {"Oslo": "Norway", "Bergen": "Norway", "Lima": "Peru", "Pune": "India"}
MISTAKES = [
    ("amount", lambda row: row["amount"] * 0.6),
    ("amount", lambda row: row["amount"] * 10),
    ("country", lambda row: "Peru" if row["country"] != "Peru" else "India"),
    ("city", lambda row: row["city"][:-1] + "x"),
    ("weight", lambda row: np.nan),
    ("weight", lambda row: "ERROR"),
    ("balance", lambda row: 0),
    ("year", lambda row: 2199),
    ("placed", lambda row: row["placed"] - pd.DateOffset(years=100)),
]


def invoices(month=1, seed=0):
    rng = np.random.default_rng(seed)
    units, city = rng.normal(50, 10, ROWS), rng.choice(list(COUNTRIES), ROWS)
    paid = (rng.random(ROWS) < 0.04) & (np.arange(ROWS) >= len(MISTAKES))
    return pd.DataFrame(
        {
            "year": 2024,
            "month": month,
            "placed": pd.Timestamp(2024, month, 1) + pd.to_timedelta(np.arange(ROWS) % 28, "D"),
            "units": units,
            "amount": 3 * units + rng.normal(size=ROWS),
            "cost": 2 * units + rng.normal(size=ROWS),
            "weight": rng.normal(70, 10, ROWS).round(1),
            "length": rng.integers(9, 40, ROWS) / 2.54,
            "rush": (rng.random(ROWS) < 0.02) * 1,
            "balance": np.where(paid, 0, rng.normal(14_000, 2000, ROWS)),
            "status": np.where(paid, "paid", "open"),
            "city": city,
            "country": [COUNTRIES[name] for name in city],
            "channel": rng.choice(["web", "shop", "phone"], ROWS, p=[0.6, 0.38, 0.02]),
            "vendor": [f"V{n}" for n in rng.integers(100, size=ROWS)],
        }
    )


@functools.cache
def audited():
    table = invoices().astype({"weight": object})
    for at, (name, mistake) in enumerate(MISTAKES):
        table.loc[at, name] = mistake(table.loc[at])
    return table, mv.AutoDetector().fit(table)


def test_the_wrong_rows_come_first_and_little_else_is_flagged():
    _, detector = audited()
    assert set(np.argsort(-detector.decision_scores_)[: len(MISTAKES)]) == set(range(len(MISTAKES)))
    assert detector.labels_[: len(MISTAKES)].all()
    assert detector.labels_.sum() <= len(MISTAKES) + 3


def test_reasons_name_the_wrong_cell_and_a_value_that_fits_the_row():
    (table, detector), sound = audited(), invoices()
    reasons = detector.explain(table[: len(MISTAKES)], top=1)
    named = reasons["column"].replace({"city": "country"})  # Either of the two may be wrong.
    assert named.tolist() == [name.replace("city", "country") for name, _ in MISTAKES]
    expected, observed = reasons["expected"], reasons["observed"]
    assert expected[:2].tolist() == pytest.approx(sound["amount"][:2].tolist(), rel=0.05)
    assert (expected[3], observed[5], observed[7]) == (sound["city"][3], "ERROR", 2199)
    assert expected[6] == pytest.approx(14_000, rel=0.1)
    assert (observed[8][:4], expected[8][:7]) == ("1924", "2024-01")
    assert str(dict(causes_in(reasons))[4]).startswith("weight is missing; about ")


def test_no_reason_expects_what_it_found_or_blames_what_the_status_explains():
    table, detector = audited()
    reasons = detector.explain(table[:128], top=len(table.columns))
    assert not (reasons["observed"] == reasons["expected"]).any()
    paid = detector.explain(table[table["status"] == "paid"][:128], top=1)
    assert not paid["column"].isin(["balance", "status"]).any()


def test_the_next_month_is_not_odd_even_without_the_columns_left_out():
    _, detector = audited()
    february = invoices(month=2, seed=1)
    assert detector.predict(february).mean() < 0.005
    assert detector.predict(february.drop(columns=["year", "month"])).mean() < 0.005


def test_rounding_changes_no_flag():
    table, detector = audited()
    measured = table.select_dtypes(float)
    for changed in (measured.astype("float32"), measured.round(2)):
        assert (detector.predict(table.assign(**changed)) == detector.labels_).all()


def test_a_shared_sentinel_is_flagged_in_every_row():
    table, wrong = invoices(), np.arange(ROWS) % 20 == 0
    table.loc[wrong, "weight"] = -999
    assert np.mean(mv.AutoDetector().fit(table).labels_ == wrong) > 0.998


def test_epochs_reach_both_networks():
    history = mv.AutoDetector(epochs=3).fit(invoices()).history_
    assert len(history["loss"]) == len(history["cell_loss"]) == 3


def test_a_table_of_categories_alone():
    table = invoices()[["city", "country", "channel"]]
    table.loc[5, "country"] = "Peru" if table.loc[5, "country"] != "Peru" else "India"
    detector = mv.AutoDetector().fit(table)
    assert np.flatnonzero(detector.labels_).tolist() == [5]
    assert abs(np.median(detector.decision_scores_)) < 1


def test_a_wild_year_that_the_sample_missed_ranks_first_under_another_detector(tmp_path):
    table = pd.DataFrame({"load": np.random.default_rng(0).normal(size=50_000), "year": 2019})
    table.loc[40_000, "year"] = 20199
    table.to_parquet(tmp_path / "rows.parquet")
    detector = mv.GDE().fit(mv.stream(tmp_path / "rows.parquet", memory=5e5))
    assert 40_000 not in detector.sampled_rows_
    assert detector.decision_scores_.argmax() == 40_000
    (reason,) = detector.explain(table[40_000:40_001], top=1).itertuples()
    assert (reason.column, reason.observed, reason.expected) == ("year", 20199, 2019)


def test_a_small_category_whose_rows_agree_is_not_odd():
    table = invoices()
    table.loc[:5, "vendor"] = "new"
    table.loc[6:, "vendor"] = table["vendor"].str[:2]
    assert not mv.AutoDetector().fit(table).labels_[:6].any()
