"""Earlier formats of the model file, as the present one.

A migration changes plain values, before any record is built. In those, a record is
`[name, fields]` and a dict is `["dict", [key, value], ...]`.
"""

from typing import Any

_VIEW_TUNING = {
    "neighbors": 3,
    "same_row": 0.01,
    "disagreement_knee": 2.0,
    "reconstruction_onset": 4.0,
    "isolation_onset": 1.0,
    "odd": 3.0,
    "clearly_odd": 4.0,
    "disagree": 2.0,
    "nearly_all": 0.8,
    "threshold_per_weight": 2.1,
}
_CONTRAST_TUNING = {"power": 2, "ratio_power": 3, "distance_floor": 0.01}
_TUNED_IN_FORMAT_1: dict[str, dict[str, Any]] = {
    "CGAEModel": {"binning": "frequency", "own": None},
    "CollaborativeAutoencoders": {"shape": ["tuple"], "own": None},
    "KernelBoundary": {"floor": 0.01},
    "Landmarks": {"softening": 0.01, "drawn": None},
    "Marginals": {"tolerance": ["array", "<f4", [1], bytes(4)]},
    "MultiVAEModel": {"own": None},
    "MultiViewScorer": {"tuning": ["ViewTuning", _VIEW_TUNING]},
    "NeighborDistance": {"to_blend": False, "blend_ridge": 0.3, "blend_steps": 5, "match_share": 0},
    "RobustAutoencoder": {"passes": 8, "least_contrast": 0.01, "shape": ["tuple"], "own": None},
    "SelfTraining": {"channels": ["tuple", 16, 32], "own": None},
    "TableEnsemble": {"rarity_floor": 0.1},
    "VariationalAutoencoder": {"tuning": ["ContrastTuning", _CONTRAST_TUNING], "own": None},
}
"""The numbers that scoring read from the code, which files now hold."""


def from_format_1(contents: Any) -> None:
    """Name the method's details, and record the threshold's rule and the tuned numbers."""
    entries = dict(contents[1:])
    settings, fitted = entries["detector"][1], entries["fitted"][1]
    rule = {name: settings[name] for name in ("contamination", "false_alarm_rate")}
    fitted["rule"] = ["ThresholdRule", rule]

    trained = fitted["trained"][1]
    details = dict(trained["details"][1:])
    fitted["conditions"] = details.pop("conditions", None)
    if "chosen" in details:
        choice = {"detector": details.pop("chosen"), "reason": details.pop("choice")}
        fitted["choice"] = ["Choice", choice]
    records = {"kept": "Refinement", "cuts": "Labelling", "outlying_rows": "EnsembleDetails"}
    trained["details"] = next(([records[key], details] for key in records if key in details), None)
    _add_fields(contents, _TUNED_IN_FORMAT_1)


def _add_fields(plain: Any, added: dict[str, dict[str, Any]]) -> None:
    match plain:
        case [str(name), dict(fields)]:
            _add_fields(list(fields.values()), added)
            fields.update(added.get(name, {}) | fields)
        case list(items):
            for item in items:
                _add_fields(item, added)


MIGRATIONS = [from_format_1]
"""Each changes a file's contents, in place, to those of the next format."""
