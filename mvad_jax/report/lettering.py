"""Users' text in matplotlib: never read as mathematics, and never drawn as empty boxes."""

import functools
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.text import Text

from mvad_jax.report.wording import legible, spelled_out


def lettered(values: Iterable[Any], width: int) -> tuple[list[str], dict[str, Any]]:
    """The values as labels, and the text properties to draw them with.

    A character that no installed font has is spelled out, unless an SVG viewer will draw it.
    """
    labels = [legible(value, width) for value in values]
    usual = font_manager.findfont(font_manager.FontProperties())
    lacking = {c for c in "".join(labels) if not c.isascii() and not _has(usual, c)}
    families = {character: _family_with(character) for character in sorted(lacking)}
    if mpl.rcParams["svg.fonttype"] != "none":
        spelling = {ord(c): spelled_out(c) for c, family in families.items() if family is None}
        labels = [legible(label.translate(spelling), width) for label in labels]
    fallbacks = dict.fromkeys(filter(None, families.values()))
    family = [*mpl.rcParams["font.family"], *fallbacks]
    return labels, {"fontfamily": family, "parse_math": False, "usetex": False}


def letter(texts: Iterable[Text], values: Iterable[Any], width: int) -> None:
    """Put users' text into labels that already exist."""
    labels, properties = lettered(values, width)
    for text, label in zip(texts, labels, strict=True):
        text.set(text=label, **properties)


@functools.cache
def _family_with(character: str) -> str | None:
    upright = (
        font
        for font in font_manager.fontManager.ttflist
        # Last Resort has every character, as a box.
        if (font.style, font.weight) == ("normal", 400) and not font.name.startswith("Last Resort")
    )
    by_preference = sorted(upright, key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in by_preference if _has(font.fname, character)), None)


def _has(font_file: str, character: str) -> bool:
    return ord(character) in _characters(font_file)


@functools.cache
def _characters(font_file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(font_file).get_charmap())
    except FileNotFoundError:  # Matplotlib's list of fonts outlives their removal.
        return frozenset()
