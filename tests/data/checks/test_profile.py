import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from mvad_jax.data.checks.findings import Finding, exceeds, sentences
from mvad_jax.data.checks.profile import Profile
from mvad_jax.data.checks.repeats import Copies, Repetition
from mvad_jax.data.checks.survey import Survey
from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.encoders.tables import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::mvad_jax.DataWarning")


def flights(rows, first=0, minutes=300):
    """Later rows have later dates, new identifiers and a higher odometer."""
    rng, serial = np.random.default_rng(first), np.arange(first, first + rows)
    at = pd.Timestamp("2023-01-01") + pd.to_timedelta(serial * minutes + serial % 7, "min")
    return pd.DataFrame(
        {
            "flight_id": serial,
            "at": at,
            "month": at.month,
            "month_name": pd.Categorical.from_codes(at.month - 1, MONTHS),
            "miles": rng.lognormal(6.7, 0.7, rows).round(),
            "delay": rng.normal(0, 20, rows),
            "fee": np.where(rng.random(rows) < 0.85, 0, rng.lognormal(3, 1, rows)),
            "gust": np.where(rng.random(rows) < 0.7, np.nan, rng.normal(25, 4, rows)),
            "rate": rng.choice([0.07, 0.19], rows),
            "odometer": 50.0 * serial + rng.normal(0, 300, rows),
            "carrier": pd.Categorical.from_codes(rng.choice(3, rows, p=[0.5, 0.3, 0.2]), CARRIERS),
        }
    )


MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
CARRIERS = ["Delta", "United", "Alaska"]


def checker(training):
    table = read_training_table(training)
    profile, encoder = Profile.fit(table), TableEncoder.fit(table)

    def check(batch, block_rows=None):
        size = block_rows or len(batch)
        blocks = [slice(start, start + size) for start in range(0, len(batch), size)]
        parts = [Survey.of(encoder.read(batch[where]), where, len(batch)) for where in blocks]
        return list(profile.findings(encoder, Survey.joined(parts)))

    return check


@pytest.fixture(scope="module")
def check():
    return checker(flights(2000))


@pytest.fixture
def batch():
    return flights(500, 2000)


@pytest.mark.parametrize("rows", [1, 2, 20, 500])
def test_later_batches_are_sound(check, rows):
    assert [
        found for first in range(2000, 4000, 200) for found in check(flights(rows, first))
    ] == []


def test_so_is_a_long_one_with_a_little_drift_and_one_in_float32(check, batch):
    long = flights(200_000, 2000, minutes=1)
    assert check(long.assign(miles=(long["miles"] * 1.08).round())) == []
    assert check(batch.astype({"rate": np.float32, "delay": np.float32})) == []


def last(share, value):
    return lambda column: column.astype(object).mask(np.arange(500) >= 500 * (1 - share), value)


@pytest.mark.parametrize(
    ("name", "fault", "kind", "words"),
    [
        ("miles", lambda _: np.nan, "gaps", "miles is empty in 100% of the rows, against 0%"),
        ("gust", lambda _: np.nan, "gaps", "gust is empty in 100%"),
        ("carrier", last(0.2, None), "gaps", "empty in 20%"),
        ("flight_id", last(0.5, None), "gaps", "empty in 50%"),
        ("delay", lambda c: last(0.3, "ERR")(c).astype(str), "gaps", "as 'ERR' is, in 30%"),
        ("delay", lambda _: 4.5, "stuck", "delay is stuck at 4.5 in 100%"),
        ("fee", lambda _: 0, "stuck", "fee is stuck at 0"),
        ("gust", lambda c: c.fillna(0), "stuck", "gust is stuck at 0"),
        ("miles", last(0.3, -999), "stuck", "stuck at -999 in 30%"),
        ("carrier", lambda _: "Delta", "stuck", "carrier is stuck at 'Delta'"),
        ("at", lambda c: c[0], "stuck", "at is stuck at 2024-02-21"),
        ("miles", lambda c: (c * 1.609).round(), "unit", "about 1.6 times larger"),
        ("fee", lambda c: c * 100, "unit", "times larger"),
        ("delay", lambda c: c / 60, "unit", "times smaller"),
        ("gust", lambda c: -c, "unit", "sign seems to be reversed"),
        ("odometer", lambda c: c * 1000, "unit", "times larger"),
        ("delay", lambda c: c + 25, "shift", "delay has shifted"),
        ("fee", lambda c: c.where(c > 0, np.arange(500) / 9 + 1), "shift", ""),
        ("miles", lambda c: c.mask(c.index % 5 == 0, c * 100), "shift", "far outside"),
        ("at", last(0.4, pd.Timestamp(0)), "shift", "wild in 40% of the rows, as 1970-01-01 is"),
        ("carrier", lambda c: c.mask(c == "Alaska", "United"), "shift", "'Alaska' in 0%"),
        ("miles", lambda c: c + c.index / 501, "fractions", "held whole numbers"),
        ("carrier", last(0.1, "DL"), "new categories", "in 10% of its cells: 'DL'"),
        ("flight_id", lambda c: c.mask(c.index == 9, 2000), "duplicate keys", "in 1 row,"),
    ],
)
def test_a_broken_column_is_named_once(check, batch, name, fault, kind, words):
    (found,) = check(batch.assign(**{name: fault(batch[name])}))
    assert (found.column, found.kind) == (name, kind)
    assert words in str(found)


def test_one_row_repeated_is_one_finding_and_not_a_stuck_value_in_every_column(check, batch):
    (found,) = check(batch.iloc[[*range(100), *[7] * 899]])
    assert str(found) == (
        "899 rows repeat an earlier row (90%, against 0% in training); one row occurs 900 times"
    )


def test_rows_may_repeat_where_they_always_did_and_the_more_so_in_a_long_batch():
    def answers(rows, seed):
        return pd.DataFrame(np.random.default_rng(seed).integers(6, size=(rows, 6))).add_prefix("q")

    check = checker(answers(500, 0))
    assert check(answers(20, 1)) == check(answers(100_000, 1)) == []
    assert check(answers(500, 1).iloc[[*range(250)] * 2])[0].kind == "duplicate rows"


def test_sorting_the_training_rows_hides_no_fault(batch):
    training = flights(2000)[["miles", "delay"]].sort_values("miles")
    (found,) = checker(training)(batch.assign(miles=batch["miles"] * 2))
    assert (found.column, found.kind) == ("miles", "unit")


def test_blocks_give_the_findings_of_the_whole(check):
    batch = flights(5000, 2000).assign(miles=7, carrier=["Delta", "DL"] * 2500)
    batch = batch.iloc[[*range(4900), *range(100)]].reset_index(drop=True)
    found = check(batch)
    assert [own.kind for own in found] == ["duplicate rows", "stuck", "new categories"]
    assert check(batch, block_rows=700) == found


def test_text_keys_that_repeat_are_found_across_blocks():
    def tickets(first):
        return flights(600, first)[["delay"]].assign(
            ticket_id=[f"T{first + n}" for n in range(600)]
        )

    batch = tickets(600)
    batch.loc[599, "ticket_id"] = "T600"
    assert [found.column for found in checker(tickets(0))(batch, 250)] == ["ticket_id"]


def test_the_test_of_a_share_is_as_strict_as_the_binomial_tail():
    counts = np.arange(501)
    least = counts[exceeds(counts / 500, 0.1, 500, odds=1, floor=0)].min()
    assert 1e-5 < binom.sf(least - 1, 500, 0.1) < 1e-3


def test_many_columns_with_one_change_share_a_sentence():
    findings = [Finding("gaps", name, "is empty", 1, flags=80) for name in "abcd"]
    assert list(sentences(findings, 100)) == [
        "4 columns have far more gaps than in training: a, b, c, d. "
        "This explains about 80% of the 100 flags."
    ]


def test_infinities_that_training_had_are_no_finding():
    old, new = np.random.default_rng(0).choice([-np.inf, 1.0, 2.0, np.inf], (2, 600, 3))
    assert checker(old)(new) == []


def test_a_thin_sample_of_the_training_rows_allows_for_the_repeats_that_it_missed():
    prints = np.arange(100_000) // 2
    sample, batch = np.random.default_rng(0).choice(prints, 2000, False), Copies.among(prints[:500])
    assert Repetition.fit(sample).is_exceeded_by(batch)
    assert not Repetition.fit(sample, density=0.02).is_exceeded_by(batch)
