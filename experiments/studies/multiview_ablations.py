"""What each part of CGAE and MultiVAE is worth, for each kind of outlier."""

from collections.abc import Iterator

from experiments.study import Study, summarise
from experiments.views import EVEN_MIX, KINDS, auroc_by_kind, load, task_for

SEEDS = 2
SETS = ("landuse21", "ngs")
_REMOVED = {
    "no alignment": {"alignment_weight": 0},
    "no cross-reconstruction": {"cross_weight": 0},
    "no own reconstruction": {"reconstruction_weight": 0},
    "squared error": {"loss": "squared"},
}
_PUBLISHED = {"published": True}
VARIANTS = {
    "CGAE": {
        "default": {},
        **_REMOVED,
        "no isolation": {"score_weights": {"isolation": 0}},
        "separate latent spaces": {"latent_spaces": "separate"},
        "DERM": {"aggregation": "derm"},
        "loss as score": {"scoring": "loss"},
        "published": _PUBLISHED,
        **{f"published, {name}": _PUBLISHED | change for name, change in _REMOVED.items()},
        "published, bins of equal frequency": _PUBLISHED | {"binning": "frequency"},
        "published, squashed": _PUBLISHED | {"squash": True},
    },
    "MultiVAE": {
        "default": {},
        "no own reconstruction": {"reconstruction_weight": 0},
        "loss as score": {"scoring": "loss"},
        "published": _PUBLISHED,
    },
}


def run(study: Study) -> None:
    for method, runs in study.runs(_runs(study)).groupby("method"):
        study.table(method.lower(), summarise(runs, ["set", "variant"], ["all", *KINDS]))
        height = 1.5 + 0.33 * runs["variant"].nunique()
        figure = auroc_by_kind(runs, "variant", "set", size=(4, height), sharex=True)
        study.figure(method.lower(), figure)


def _runs(study: Study) -> Iterator[dict]:
    for name in ["wine"] if study.quick else SETS:
        data = load(study, name)
        for method, variants in VARIANTS.items():
            for seed in study.seeds:
                task = task_for(method, data, EVEN_MIX, seed)
                for variant in list(variants)[: 1 if study.quick else None]:
                    if name == "ngs" and variant.startswith("published, "):
                        continue  # Eight logits for each of 6,000 words take too long.
                    run = {"method": method, "set": name, "variant": variant, "seed": seed}
                    yield run | task.measure(method, **variants[variant])
