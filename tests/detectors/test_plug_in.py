"""The manual's own detector, defined outside the package, under the contract."""

import re
import types
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import mvad_jax as mv
from mvad_jax.storable import STORABLE
from mvad_jax.testing import samples
from mvad_jax.testing.cases import Case
from mvad_jax.testing.contract import *  # noqa: F403

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
SOURCE = re.search(r"^import dataclasses$.*?(?=^PCA\(\))", PAGE, re.DOTALL | re.MULTILINE)[0]
PLUG_IN = types.ModuleType("my_plug_in")
PLUG_IN.np, PLUG_IN.jnp = np, jnp
exec(SOURCE, vars(PLUG_IN))

CASES = [Case(PLUG_IN.PCA)]


def test_loading_without_the_plug_in_names_what_to_import(tmp_path, monkeypatch):
    PLUG_IN.PCA().fit(samples.frame()).save(tmp_path / "model.mvad")
    monkeypatch.delitem(STORABLE, "my_plug_in:PCA")
    with pytest.raises(ValueError, match=r"needs the class PCA\. Run `import my_plug_in`"):
        mv.load(tmp_path / "model.mvad")


def test_a_plain_subclass_saves_even_under_one_of_our_names(tmp_path):
    class GDE(mv.GDE):
        note: str = "none"

    GDE(note="mine").fit(samples.frame()).save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert (type(loaded), loaded.note) == (GDE, "mine")
