"""The shape of the package. Import-linter holds its layers, and ruff its private members."""

import pkgutil
from pathlib import Path

import pytest

import mvad_jax as mv

PACKAGE = Path(mv.__file__).parent
RELEASED_PATHS = [
    "detectors.autoencoding.AutoencodingDetector",
    "detectors.conditional.ConditionalDetector",
    "detectors.gradients.GradientAnalysis",
    "detectors.images.ImageDetector",
    "detectors.interface.FittedInterface",
    "detectors.multiview.MultiViewDetector",
    "detectors.network.NetworkDetector",
    "detectors.one_class.OneClassDetector",
    "detectors.settings.Configurable",
    "detectors.variational.VariationalDetector",
    "methods.one_class.GaussianDensity",
    "methods.one_class.KernelBoundary",
    "methods.one_class.MixtureDensity",
    "methods.one_class.NeighborDistance",
    "methods.one_class.OneClass",
    "methods.one_class.ProjectionTask",
    "methods.refinement.consensus.refine",
    "methods.refinement.ensemble.fit_members",
    "methods.refinement.ensemble.score_members",
    "report.plots",
]
# These meet other libraries' objects, or the platform, which can only be asked what they have.
MAY_ASK_FOR_ATTRIBUTES = {
    "cores.py",
    "data/files/atomic.py",
    "data/frames.py",
    "data/opening.py",
    "data/streams/arrays.py",
    "data/streams/records.py",
    "data/views_planting.py",
}


def depth(kind):
    own = [base for base in kind.__bases__ if base.__module__.startswith("mvad_jax.")]
    return 1 + max(map(depth, own), default=0)


def test_a_detector_is_at_most_four_classes_deep_and_overrides_only_its_plan():
    shared = {name for name in dir(mv.Detector) if callable(getattr(mv.Detector, name))}
    for name in mv.DETECTOR_MODULES:
        kind = getattr(mv, name)
        assert depth(kind) <= 4
        below = kind.__mro__[: kind.__mro__.index(mv.Detector)]
        overridden = {member for own in below for member in vars(own)} & shared
        assert overridden <= {"__init__", "fit", "plan"}  # fit only names its keywords.


def test_no_folder_has_over_twenty_files():
    for folder in {file.parent for file in PACKAGE.rglob("*.py")}:
        assert sum(path.is_file() for path in folder.iterdir()) <= 20, folder


def test_only_foreign_objects_are_asked_what_they_have():
    asking = (file for file in PACKAGE.rglob("*.py") if "hasattr(" in file.read_text())
    assert {file.relative_to(PACKAGE).as_posix() for file in asking} <= MAY_ASK_FOR_ATTRIBUTES


@pytest.mark.parametrize("path", RELEASED_PATHS)
def test_each_path_in_the_released_manual_works(path):
    assert pkgutil.resolve_name(f"mvad_jax.{path}")


@pytest.mark.parametrize(
    ("path", "member"),
    [
        ("network.NetworkDetector", "DERM"),
        ("images.ImageDetector", "SRR"),
        ("autoencoding.AutoencodingDetector", "DCVAE"),
    ],
)
def test_the_released_families_still_hold_their_members(path, member):
    assert isinstance(getattr(mv, member)(), pkgutil.resolve_name(f"mvad_jax.detectors.{path}"))
