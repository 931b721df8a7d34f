import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from mvad_jax.report import plots

DIAGNOSIS = pd.DataFrame(
    {
        "score": [1.0, 9.0, 5.0, 7.0],
        "is_anomaly": [0, 1, 1, 1],
        "kind": ["both", "class", "class", "attribute"],
        "share__a": [0.5, 0.9, 0.2, 0.3],
        "share_$b^$": [0.5, 0.1, 0.8, 0.7],
    }
)


def drawn(plot, *data, **options):
    """Draw it for real, so that a missing glyph or bad mathematics raises."""
    ax = Figure((4, 3), dpi=40).add_subplot()
    assert plot(*data, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="raw")
    return ax


def widths(ax):
    return [[bar.get_width() for bar in bars] for bars in ax.containers]


def explanation(column):
    fields = {"observed": [1048.0, 3.0, 7.0], "expected": [9.0, 2.0, 1.0], "share": [0.75, 0.25, 1]}
    return pd.DataFrame({"row": [0, 0, 1], "column": [column, "b", "c"], **fields})


@pytest.mark.parametrize(
    ("scores", "cut"),
    [
        (np.arange(100.0), 90.0),
        (np.append(np.linspace(-50, -49, 99), 1e12), -48.0),
        (np.zeros(5), 1e-12),
        (np.array([3.0]), 1.0),
        (np.linspace(0, 1, 50), 500.0),
    ],
    ids=["even", "one huge", "all equal", "one row", "far cut"],
)
def test_every_row_is_counted_on_its_side_of_the_cut(scores, cut):
    ax = drawn(plots.scores, scores, cut)
    counts = [bars.get_data().values.sum() for bars in ax.patches]
    assert counts == [(scores <= cut).sum(), (scores > cut).sum()]
    assert ax.get_xlim()[0] < cut < ax.get_xlim()[1]
    low, high = drawn(plots.scores_by_row, scores, cut).get_ylim()
    assert low < min(scores.min(), cut) <= max(scores.max(), cut) < high


def test_one_huge_score_does_not_flatten_the_others():
    scores = np.append(np.random.default_rng(0).normal(size=1000), 1e6)
    ordinary = drawn(plots.scores, scores, 5.0).patches[0].get_data().values
    assert np.count_nonzero(ordinary) >= 8


def test_a_lone_anomaly_keeps_its_place_among_a_million_rows():
    scores = np.random.default_rng(0).random(1_000_001)
    scores[765_432] = 9
    ordinary, flagged, _ = drawn(plots.scores_by_row, scores, 2.0).lines
    assert flagged.get_xydata().tolist() == [[765_432, 9]]
    assert len(ordinary.get_xdata()) < 500


def test_the_training_curve_counts_epochs_from_one():
    (curve,) = drawn(plots.training_curve, {"loss": np.array([3.0, 2.0, 1.5])}).lines
    assert curve.get_xydata().tolist() == [[1, 3], [2, 2], [3, 1.5]]


def test_reasons_are_those_of_one_row_in_words():
    ax = drawn(plots.reasons, explanation("$cost^$"), 0)
    assert widths(ax) == [[0.75, 0.25]]
    assert ax.texts[0].get_text() == "$cost^$ is 1048; about 9 expected"


@pytest.mark.parametrize("character", ["温", "ग", "Ж", "\U0010fffd"])
def test_any_character_is_drawn_or_spelled_out_but_never_a_box(character):
    label = drawn(plots.reasons, explanation(character)).texts[0].get_text()
    assert label.split()[0] in (character, ascii(character).strip("'"))


def test_view_shares_are_those_of_the_highest_rows():
    ax = drawn(plots.view_shares, DIAGNOSIS, top=2)
    np.testing.assert_allclose(widths(ax), [[0.9, 0.3], [0.1, 0.7]])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["1", "3"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "$b^$"]


def test_kinds_count_flagged_rows_by_the_view_to_blame():
    assert widths(drawn(plots.outlier_kinds, DIAGNOSIS)) == [[0, 1, 0], [1, 1, 0]]
    assert widths(drawn(plots.outlier_kinds, DIAGNOSIS[:1])) == [[0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 3), (4, 6, 5)])
def test_the_residual_map_is_brightest_at_the_guilty_pixel(shape):
    image, residual = np.full(shape, 200, np.uint8), np.zeros((4, 6))
    residual[1, 4] = 1
    own, dimmed = (
        drawn(plots.residual_map, image, residual, peak=peak).images[0].get_array()[:, -6:].sum(2)
        for peak in (0, 4)
    )
    assert np.unravel_index(own.argmax(), own.shape) == (1, 4)
    assert dimmed[1, 4] < own[1, 4]


@pytest.mark.parametrize(
    ("plot", "data", "words"),
    [
        (plots.scores, ([], 1.0), "one score for each row"),
        (plots.scores, ([1.0, np.nan], 1.0), "finite"),
        (plots.training_curve, ({},), "not trained in epochs"),
        (plots.reasons, (explanation("a"), 5), "no row 5"),
        (plots.view_shares, (explanation("a"),), "diagnose"),
        (plots.residual_map, (np.zeros((9, 4, 4)), np.zeros((9, 4, 4))), "one image"),
    ],
)
def test_bad_input_is_named(plot, data, words):
    with pytest.raises(ValueError, match=words):
        drawn(plot, *data)


def test_pyplot_is_used_only_without_an_axes(new_process):
    source = """
import os, sys
os.environ["MPLBACKEND"] = "agg"
from mvad_jax.report import embedding, plots
embedding.chart(plots.scores, [1.0, 2.0], 1.5)
print("matplotlib.pyplot" in sys.modules)
print(plots.scores([1.0, 2.0], 1.5) is sys.modules["matplotlib.pyplot"].gca())
"""
    assert new_process(source).split() == ["False", "True"]
