"""What is written beside a number: its sign, currency or unit."""

import functools
import re
import unicodedata
from typing import NamedTuple

from mvad_jax.storable import storable

# Each unit's names and size. A name in lower case matches in any. Other words convert to nothing.
_KINDS = {
    "mass": "kg=kgs=1 g=1e-3 mg=1e-6 μg=ug=mcg=1e-9 t=1e3 lb=lbs=0.45359237 oz=0.028349523125",
    "length": "m=1 km=1e3 cm=1e-2 mm=1e-3 μm=um=1e-6 nm=1e-9 in=inch=inches=0.0254 "
    "ft=feet=0.3048 yd=0.9144 mi=mile=miles=1609.344",
    "area": "m2=sqm=1 km2=1e6 cm2=1e-4 ha=1e4 ft2=sqft=0.09290304",
    "volume": "l=1 dl=0.1 cl=1e-2 ml=cc=1e-3 m3=1e3",
    "time": "s=sec=secs=second=seconds=1 ms=1e-3 μs=us=1e-6 ns=1e-9 min=mins=minute=minutes=60 "
    "h=hr=hrs=hour=hours=3600 d=day=days=86400 week=weeks=604800 month=months=2629746 "
    "yr=yrs=year=years=31556952",
    "speed": "km/h=kmh=kph=1 m/s=3.6 mph=1.609344 knots=1.852",
    "pressure": "pa=1 hpa=mbar=100 kpa=1e3 MPa=1e6 bar=1e5 atm=101325 psi=6894.757 mmhg=133.3224",
    "temperature": "°f=F=degf=1 °c=C=degc=K=1.8",
    "data": "B=byte=bytes=1 kb=1e3 mb=1e6 gb=1e9 tb=1e12 kib=Ki=1024 mib=Mi=1048576 "
    "gib=Gi=1073741824 tib=Ti=1099511627776",
    "data rate": "bps=1 kbps=1e3 mbps=1e6 gbps=1e9",
    "power": "W=1 mW=1e-3 kw=1e3 MW=1e6",
    "energy": "J=1 kj=1e3 kcal=4184 wh=3600 kwh=3.6e6 MWh=3.6e9",
    "voltage": "V=1 mv=1e-3 kv=1e3",
    "current": "A=1 ma=1e-3 μa=ua=1e-6",
    "frequency": "hz=1 khz=1e3 mhz=1e6 ghz=1e9",
    "share": "%=1 ‰=0.1 ppm=1e-4 ppb=1e-7",
    "count": "count=1",
}
_UNITS = {
    name: (kind, float(size))
    for kind, units in _KINDS.items()
    for *names, size in (unit.split("=") for unit in units.split())
    for name in names
}
_FREEZING = {"°f": 32, "F": 32, "degf": 32, "K": 273.15}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "B": 1e9, "bn": 1e9}
_MULTIPLES |= {"thousand": 1e3, "million": 1e6, "billion": 1e9}

_CURRENCY = re.compile(
    "AED|ARS|AUD|BDT|BGN|BRL|BTC|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|"
    "JPY|KES|KRW|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|"
    "UAH|USD|VND|ZAR|FR|KR|KČ|LEI|R|RM|RP|RS|S/|TL|ZŁ|РУБ|円|元"
)
_CODES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "R$": "BRL"}
_CODES |= {"C$": "CAD", "CA$": "CAD", "A$": "AUD", "ZŁ": "PLN", "KČ": "CZK", "RS": "INR"}

_FRAME = re.compile(
    r"(?:'(?=[-+]))?"  # As an output keeps a spreadsheet from running the cell.
    r"(?P<bound>[<>≤≥~≈]=? ?)?(?P<first>[-+(]?) *(?P<before>[^\s\d()+-]*)(?P<lead> *[-+(]? *)"
    r"0(?P<fraction>\.0)?(?:[.,][-\N{EN DASH}]*)?"
    r"(?:(?P<multiple>[KGB]| ?(?:k|M|bn|thousand|million|billion))(?![\w/]))?"
    r"(?P<inner>[-+)](?= ))?"
    r"(?P<gap> *)(?P<after>(?:° |sq |fl )?[^\s\d()+.,:@-][^\s\d()@]*?[23]?)??"
    r" *(?P<last>[-+)]?) *(?P<side>(?i:[dc]r))?\.?"
)


@storable
class Denomination(NamedTuple):
    """What a column's values are counted in. An empty field is not known yet."""

    unit: str = ""
    minus: str = ""
    """Which of a ledger's marks is negative: "dr", unless only credits are marked."""


class Ornament(NamedTuple):
    """What the text around a number says of it."""

    factor: float
    """The sign, times any multiple such as "k"."""
    unit: str = ""
    trust: int = 0
    """2 if the unit shows a measurement, 1 if any word could stand there, 0 if a code could."""
    side: str = ""
    """In a ledger, "dr" or "cr"."""
    bounded: bool = False


NO_NUMBER = Ornament(float("nan"))


@functools.lru_cache(4096)
def read_ornament(frame: str) -> Ornament:
    """Read a cell in which "0" stands for a whole number, or "0.0" for one with a fraction.

    >>> [read_ornament(frame)[:3] for frame in ("(0.0 €)", "0 lbs", "0A")]
    [(-1, 'EUR', 2), (1, 'lbs', 2), (1, 'A', 0)]
    """
    if not (found := _FRAME.fullmatch(frame.replace("\N{MINUS SIGN}", "-"))):
        return NO_NUMBER
    part = found.groupdict("")
    signs = "".join(part[place].strip() for place in ("first", "lead", "inner", "last"))
    before, after, multiple = part["before"], part["after"].replace(" ", ""), part["multiple"]
    money = _currency(after) or _currency(before)
    if signs not in ("", "+", "-", "()") or (before and not _currency(before)):
        return NO_NUMBER
    whole = not part["fraction"]
    if money:
        unit = money
        joined = after.isalpha() and not part["gap"] if after else " " not in part["lead"]
        trust = 0 if whole and joined and (after or before).isalpha() else 2
    elif multiple and not after and not (whole and multiple == "B"):
        unit, trust = "count", 0 if whole and multiple.isupper() else 2
        if after and not _currency(after):  # Such as "/hour".
            unit, trust = money + after, 1
    else:
        unit, trust = _measure(multiple + after, whole, spaced=bool(part["gap"]))
        multiple = ""
    factor = (-1 if signs in ("-", "()") else 1) * _MULTIPLES.get(multiple.strip(), 1)
    return Ornament(factor, unit, trust, part["side"].lower(), bool(part["bound"]))


def conversion(unit: str, target: str) -> tuple[float, float]:
    """The factor and offset that bring a value to the `target` unit, or NaN if there are none."""
    if unit in ("", target):
        return 1, 0
    target_kind, target_size = _UNITS.get(target, (None, 1))
    kind, size = _UNITS.get("min" if (unit, target_kind) == ("m", "time") else unit, ("", 1))
    if kind != target_kind:
        return float("nan"), 0
    factor = size / target_size
    return factor, _FREEZING.get(target, 0) - _FREEZING.get(unit, 0) * factor


def _currency(text: str) -> str:
    name = text.upper().removesuffix(".")
    symbol = 0 < len(name) <= 4 and unicodedata.category(name[-1]) == "Sc"
    return _CODES.get(name, name) if symbol or _CURRENCY.fullmatch(name) else ""


def _measure(word: str, whole: bool, spaced: bool) -> tuple[str, int]:
    if not word:
        return "", 0
    known = next((name for name in (word, word.lower()) if name in _UNITS), None)
    like_a_code = whole and len(word) == 1 and word not in "gmshl%‰"
    if known and not like_a_code:
        return known, 2
    if "/" in word and spaced:
        return word.lower(), 2
    return known or word.lower().removesuffix("s"), int(spaced or not whole or word == "°")
