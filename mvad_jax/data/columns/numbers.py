"""Numbers as people write them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns.durations import like_times_of_day, read_durations
from mvad_jax.data.columns.readings import Readings
from mvad_jax.data.columns.text import Distinct, flags, floats, in_groups, matches, plain_columns
from mvad_jax.data.columns.units import NO_NUMBER, Denomination, Ornament, conversion, read_ornament

_HEAD_ROWS = 1000
_LONGEST_FRAME = 32
_GROUPERS = " '\N{RIGHT SINGLE QUOTATION MARK}"  # Normalising has made every space a plain one.
_THOUSANDS_OR_DECIMAL = r"[-+]?[1-9]\d{0,2}\.\d{3}"
_BARE = r"[-+]?(?:[\d.,]+(?:e[-+]?\d+)?|inf|infinity)"
_ORNAMENTED = (
    r"^(?P<before>\D*[a-zA-Z/]\.|\D*?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_GROUPERS}]*\d)?(?:[eE][-+]?\d+)?)"
    r"(?P<after>.*)$"
)
_FORMAT_1_FRAME = (
    r"[-+(\x{2212}]?(?: *\p{Sc} *[-+(]?)?0(?:\.0)?\.?(?: *[\p{Sc}%])?\)?(?: *[\p{Sc}%])?"
)


class Amounts:
    """A column's spellings, each taken apart into its digits and what stands around them."""

    def __init__(self, cells: Distinct) -> None:
        self._cells = cells
        texts = pc.utf8_normalize(cells.texts, "NFKC")
        mask = ~matches(texts, _BARE)
        rows = np.flatnonzero(mask)
        others = texts.take(rows)
        before, digits, after = pc.extract_regex(others, _ORNAMENTED).flatten()
        fractions = flags(pc.or_(*(pc.match_substring(digits, mark) for mark in ".,")))
        texts = pc.replace_with_mask(texts, mask, digits.cast(texts.type))
        self._values = np.array([_parse(texts, ".", ","), _parse(texts, ",", ".")])

        stand_ins = pa.array(["0", "0.0"], others.type).take(fractions.astype(int))
        frames = pc.binary_join_element_wise(before, stand_ins, after, pa.scalar("", others.type))
        frames = pc.if_else(pc.less(pc.binary_length(frames), _LONGEST_FRAME), frames, None)
        frames = frames.fill_null("").dictionary_encode()
        self._frames = ["0", "0:00:00", "0 days", *frames.dictionary.to_pylist()]
        self._ornaments = [Ornament(1), Ornament(1, "s", 0), Ornament(1, "s", 2)]
        self._ornaments += map(read_ornament, self._frames[3:])
        self._which = np.zeros(len(texts), int)
        self._which[rows] = frames.indices.to_numpy() + 3

        timed = ~np.isnan(seconds := read_durations(others))
        self._values[:, rows[timed]] = seconds[timed]
        self._which[rows[timed]] = np.where(like_times_of_day(others.filter(timed)), 1, 2)
        counts = cells.counts * ~np.isnan(self._values).all(0)
        self._counts = np.bincount(self._which, counts, len(self._ornaments))

    def units(self) -> dict[str, int]:
        """The commonest unit of each kind, such as mass or one currency, with that kind's cells."""
        counts: Counter[str] = Counter()
        trust: dict[str, int] = {}
        for own, count in zip(self._ornaments, self._counts, strict=True):
            if own.unit and count:
                counts[own.unit] += count
                trust[own.unit] = max(trust.get(own.unit, 0), own.trust)
        # Any word is a unit if it stands beside most numbers, and hardly any other does.
        usual = max(0.95 * counts.total(), 0.8 * self._counts.sum())
        trusted = [u for u, n in counts.most_common() if trust[u] > (n < usual)]
        found = {}
        while trusted:
            kinds = {u: [v for v in counts if not np.isnan(conversion(v, u)[0])] for u in trusted}
            unit = max(trusted, key=lambda unit: sum(map(counts.__getitem__, kinds[unit])))
            found[unit] = sum(map(counts.pop, kinds[unit]))
            trusted = [unit for unit in trusted if unit in counts]
        return found

    def denomination(self, known: Denomination) -> Denomination:
        """What these cells are counted in, as far as it is not `known`."""
        sides = {o.side for o, count in zip(self._ornaments, self._counts, strict=True) if count}
        minus = "cr" if sides == {"", "cr"} else "dr" if sides - {""} else ""
        return Denomination(known.unit or next(iter(self.units()), ""), known.minus or minus)

    def written_in(self, unit: str) -> np.ndarray:
        """Which spellings name a unit of this one's kind."""
        own = [bool(o.unit) and not np.isnan(conversion(o.unit, unit)[0]) for o in self._ornaments]
        return np.array(own)[self._which]

    @property
    def are_bands(self) -> bool:
        """Whether bounds, as in "<50" and ">50", name classes, not values off the scale."""
        bounded = np.array([own.bounded for own in self._ornaments])[self._which]
        return bool(bounded.any() and bounded.mean() >= 0.5)

    def readings(self, denomination: Denomination | None) -> Readings:
        """Each spelling's value with a decimal point, and with a decimal comma.

        A model of format 1 has no `denomination`. It knows only signs and symbols.
        """
        ornaments = self._ornaments
        if denomination is None:
            known = matches(pa.array(self._frames), _FORMAT_1_FRAME)
            pairs = zip(ornaments, known, strict=True)
            ornaments = [Ornament(o.factor) if is_known else NO_NUMBER for o, is_known in pairs]
        unit, minus = denomination or Denomination()
        signs = np.array([-o.factor if o.side and o.side == minus else o.factor for o in ornaments])
        factors, offsets = np.array([conversion(o.unit, unit) for o in ornaments]).T
        values = self._values * (signs * factors)[self._which] + offsets[self._which]
        return Readings(self._cells, values[0], values[1], unit)


def read_numbers(cells: Distinct) -> Readings:
    """The spellings as numbers on a scale of their own, if they are meant as such."""
    amounts = Amounts(cells)
    return amounts.readings(None if amounts.are_bands else amounts.denomination(Denomination()))


def doubtful_numbers(readings: Readings) -> np.ndarray:
    """Spellings that need the user's word. "1.234" does only beside whole numbers such as 987."""
    dotted = matches(readings.cells.texts, rf"[<>]?{_THOUSANDS_OR_DECIMAL}(?:\pZ?[\pL°].*)?")
    hundreds = matches(readings.cells.texts, r"[-+]?[1-9]\d\d(?:\pZ?[\pL°].*)?")
    return readings.two_faced & (~dotted | hundreds.any())


def plain_numbers(columns: Sequence[pa.Array]) -> list[np.ndarray | None]:
    """The fast path: the values of each text column that no convention could read another way."""
    found = plain_columns(columns)
    plain = [at for at, values in enumerate(found) if values is not None]

    def have_decimals(group: Sequence[pa.Array], cells: pa.Array) -> np.ndarray:
        decimals = flags(pc.match_substring(cells, ".")) & ~matches(cells, _THOUSANDS_OR_DECIMAL)
        return decimals.reshape(len(group), len(group[0])).any(1)

    settled = in_groups(have_decimals, [columns[at][:_HEAD_ROWS] for at in plain])
    for at, has_decimals in zip(plain, settled, strict=True):
        if not has_decimals and pc.any(pc.match_substring(columns[at], ".")).as_py():
            found[at] = None
    return found


def _parse(texts: pa.Array, decimal: str, grouper: str) -> np.ndarray:
    group = f"[{grouper}{_GROUPERS}]"
    # Groups of two before the last three are the Indian style, 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}}"
    number = (
        rf"[-+]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity)"
    )
    valid = pc.if_else(matches(texts, number), texts, None)
    return floats(pc.replace_substring(pc.replace_substring_regex(valid, group, ""), decimal, "."))
