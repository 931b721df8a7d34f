"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import mvad_jax as mv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
@pytest.mark.filterwarnings("ignore::mvad_jax.DataWarning")
def test_examples_run(page, tmp_path, monkeypatch):
    examples = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert len(examples) == page.read_text().count("```python")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in examples:
        exec(compile(example, page.name, "exec"), namespace)


@each_page
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_stays_short():
    results = ROOT / "docs/results"
    words = sum(len(page.read_text().split()) for page in PAGES if results not in page.parents)
    assert words < 16_000


def test_the_reference_lists_every_public_name():
    listed = re.findall(r":: mvad_jax\.(?:\S+\.)?(\w+)", (ROOT / "docs/api.md").read_text())
    assert set(mv.__all__) <= set(listed)
