"""Lengths of time that are written in several parts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns.cycles import DAY
from mvad_jax.data.columns.text import floats, matches

_SECONDS = {"days": DAY, "hours": 3600, "minutes": 60, "seconds": 1}
_CLOCK = r"(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)"
_AMOUNT = r"\d+(?:\.\d+)?"
_FORMS = [
    rf"(?P<days>-?\d+) days?(?:,? \+?{_CLOCK})?",  # Python and pandas sign the days alone.
    rf"(?P<sign>-?){_CLOCK}",
    rf"(?P<sign>-?)P(?:(?P<days>\d+)D)?T(?:(?P<hours>{_AMOUNT})H)?"
    rf"(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?",
    r"(?P<sign>-?)(?:(?P<days>\d+) ?d(?:ays?)?,? ?)?(?:(?P<hours>\d+) ?h(?:rs?|ours?)?,? ?)?"
    r"(?:(?P<minutes>\d+) ?m(?:ins?|inutes?)?,? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?s(?:ecs?|econds?)?)?",
]


def read_durations(texts: pa.Array) -> np.ndarray:
    """Texts such as "2 days 03:00:00", "51:00:00", "PT51H" and "2d 3h" in seconds, or NaN."""
    seconds = np.full(len(texts), np.nan)
    rows = np.flatnonzero(matches(texts, r"-?(?:\d+(?::| ?[dhm]\D*)|P\d*D?T)\d.*"))
    for form in _FORMS if rows.size else ():
        parts = pc.extract_regex(texts.take(rows), f"^{form}$")
        found, parts = rows[parts.is_valid().to_numpy(zero_copy_only=False)], parts.drop_null()
        fields = {field.name: parts.field(field.name) for field in parts.type}
        seconds[found] = sum(
            size * floats(pc.utf8_lpad(fields[name], 1, "0"))
            for name, size in _SECONDS.items()
            if name in fields
        )
        if "sign" in fields:
            seconds[found] *= 1 - 2 * floats(pc.utf8_length(fields["sign"]))
    return seconds


def like_times_of_day(texts: pa.Array) -> np.ndarray:
    return matches(texts, r"(?:[01]?\d|2[0-4]):.*")
