"""Settings as dataclass fields that carry their own rule, with scikit-learn's protocol."""

import copy
import dataclasses
import math
import numbers
import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import flax.linen as nn
import jax
import numpy as np
import optax
from jax.sharding import Mesh

from mvad_jax.methods.aggregation import AGGREGATES

Record = TypeVar("Record")


class Rule(NamedTuple):
    """What a setting must be, in words and as a test. Join alternatives with `|`."""

    words: str
    holds: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.words} or {other.words}", lambda v: self.holds(v) or other.holds(v))

    def check(self, name: str, value: Any) -> None:
        if not self.holds(value):
            raise ValueError(f"{name} must be {self.words}, not {value!r}")


def number(words: str, within: Callable[[Any], bool], kind: type = numbers.Real) -> Rule:
    """A rule for finite numbers."""

    def holds(value: Any) -> bool:
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        return is_number and math.isfinite(value) and within(value)

    return Rule(words, holds)


def one_of(*options: str) -> Rule:
    """A rule for a choice of names."""
    return Rule(" or ".join(map(repr, options)), lambda v: isinstance(v, str) and v in options)


def mapping_to(rule: Rule) -> Rule:
    """A rule for a dict's values."""
    return Rule(
        f"a dict whose values are {rule.words}",
        lambda v: isinstance(v, Mapping) and all(map(rule.holds, v.values())),
    )


UNSET = Rule("None", lambda v: v is None)
FLAG = Rule("True or False", lambda v: isinstance(v, bool | np.bool_))
FUNCTION = Rule("a function", callable)
PATH = Rule("a path", lambda v: isinstance(v, str | os.PathLike))
AGGREGATION = one_of(*AGGREGATES) | FUNCTION
MODULE = Rule("an instance of a Flax Linen module", lambda v: isinstance(v, nn.Module))
OPTIMIZER = Rule(
    "an Optax optimiser, factory or schedule",
    lambda v: isinstance(v, optax.GradientTransformation) or callable(v),
)
REAL = number("a finite number", lambda v: True)
POSITIVE = number("a number above 0", lambda v: v > 0)
NON_NEGATIVE = number("a number of at least 0", lambda v: v >= 0)
FRACTION = number("a number from 0 up to but not including 1", lambda v: 0 <= v < 1)
SHARE = number("a number from 0 to 1", lambda v: 0 <= v <= 1)
MINORITY = number("a share from 0 to 0.5", lambda v: 0 <= v <= 0.5)
RATE = number("a number between 0 and 1", lambda v: 0 < v < 1)
SEVERAL = number("a whole number of at least 2", lambda v: v >= 2, numbers.Integral)
COUNT = number("a whole number of at least 1", lambda v: v >= 1, numbers.Integral)
WIDTHS = Rule(
    "a sequence of layer widths such as (64, 32)",
    lambda v: isinstance(v, list | tuple) and len(v) > 0 and all(map(COUNT.holds, v)),
)
COLUMN_GROUPS = mapping_to(
    Rule("non-empty lists of column names", lambda v: isinstance(v, list | tuple) and len(v) > 0)
)
DEVICES = (
    one_of("all")
    | COUNT
    | Rule(
        "a list of JAX devices",
        lambda v: isinstance(v, list | tuple) and {type(d) for d in v} == {jax.Device},
    )
    | Rule("a mesh", lambda v: isinstance(v, Mesh))
)


def setting(default: Any, rule: Rule) -> Any:
    """Declare a field of a `Configurable` dataclass."""
    return dataclasses.field(default=default, metadata={"rule": rule})


@dataclass_transform(kw_only_default=True, eq_default=False)
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Configurable:
    """Settings are stored as given and checked at `fit`, as scikit-learn's `clone` requires."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings. With `deep`, also those of nested detectors, as "outer__inner"."""
        params = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        for name, value in list(params.items()):
            if deep and isinstance(value, Configurable):
                params |= {f"{name}__{inner}": v for inner, v in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings. They take effect at the next `fit`."""
        known = self.get_params(deep=False)
        for path, value in sorted(params.items()):
            name, _, inner = path.partition("__")
            if name not in known or (inner and not isinstance(getattr(self, name), Configurable)):
                raise ValueError(
                    f"{type(self).__name__} has no setting {path!r}; it has {', '.join(known)}"
                )
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def copy(self, **params: Any) -> Self:
        """An unfitted copy with some settings changed. Nested detectors are copied too."""

        def own(settings: dict[str, Any]) -> dict[str, Any]:
            return {k: v.copy() if isinstance(v, Configurable) else v for k, v in settings.items()}

        return type(self)(**own(self.get_params(deep=False))).set_params(**own(params))

    def __sklearn_clone__(self) -> Self:
        return self.copy()  # scikit-learn's own way would try to pickle any `devices`.

    def check_settings(self) -> None:
        """Raise a ValueError that names the first bad setting."""
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if "rule" in field.metadata:  # A subclass may add a plain field.
                field.metadata["rule"].check(field.name, value)
            if isinstance(value, Configurable):
                value.check_settings()

    def settings_as(self, record: type[Record], **others: Any) -> Record:
        """A dataclass whose fields hold the settings of their names, unless `others` names them."""
        own = self.get_params(deep=False)
        names = [field.name for field in dataclasses.fields(record)]  # type: ignore[arg-type]
        return record(**{name: own[name] for name in names if name in own} | others)

    def __repr__(self) -> str:
        shown = (
            (f.name, repr(getattr(self, f.name)), repr(f.default)) for f in dataclasses.fields(self)
        )
        changed = (f"{name}={value}" for name, value, default in shown if value != default)
        return f"{type(self).__name__}({', '.join(changed)})"


class FromPaper:
    """A method whose defaults depart from its paper wherever that measured better."""

    published_settings: ClassVar[Mapping[str, Any]]
    """The settings that undo those departures."""

    @classmethod
    def published(cls, **settings: Any) -> Self:
        """The paper's own form. Any `settings` given take precedence."""
        return cls(**{**copy.deepcopy(cls.published_settings), **settings})
