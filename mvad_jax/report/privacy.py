"""The columns whose cells stay out of a report. People ignore a column because it is private."""

from collections.abc import Collection

from mvad_jax.data.table import Name
from mvad_jax.detectors.base import Detector


def private_columns(detector: Detector) -> list[Name]:
    """The columns that its user told a detector to ignore."""
    return [name for name, kind in (detector.column_types or {}).items() if kind == "ignore"]


def is_among(name: object, private: Collection[Name]) -> bool:
    """As loosely as columns are matched anywhere: letter case and outer spaces do not count."""
    return str(name).strip().casefold() in {str(own).strip().casefold() for own in private}
