"""Plots as parts of a page."""

import base64
import contextlib
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from mvad_jax.report import plots

_STYLE = {
    "svg.fonttype": "none",  # Real text, which the browser draws in any script.
    "svg.hashsalt": "mvad",  # One input gives one file.
    "axes.edgecolor": "#b6c0cc",
    "axes.labelcolor": "#566374",
    "text.color": "#1d2733",
    "xtick.color": "#566374",
    "ytick.color": "#566374",
}
_CHART_INCHES = (5.4, 2.9)
_MAP_PIXELS = (288, 144)
_DRAWING = threading.Lock()


def chart(plot: Callable[..., Any], *data: Any) -> Markup:
    """One of `plots` as an SVG element. Matplotlib escapes the text in it."""
    text = io.StringIO()
    with _own_style():
        figure = Figure(_CHART_INCHES, layout="constrained")
        plot(*data, ax=figure.add_subplot())
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=unsigned)
    document = text.getvalue()
    return Markup(document[document.index("<svg") :])


def residual_picture(image: np.ndarray, residual: np.ndarray, peak: float) -> str:
    """An image beside its residual map, as a data URL."""
    file = io.BytesIO()
    with _own_style():
        figure = Figure(_MAP_PIXELS, dpi=1)
        plots.residual_map(image, residual, peak=peak, ax=figure.add_axes((0, 0, 1, 1)))
        figure.savefig(file, format="webp", pil_kwargs={"quality": 90})
    return webp_url(file.getvalue())


def webp_url(picture: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(picture).decode()}"


@contextlib.contextmanager
def _own_style() -> Iterator[None]:
    # The style and the filters belong to the process, and two threads would restore each other's.
    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield
