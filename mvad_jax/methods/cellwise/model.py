"""The evidence that a cell is wrong: how much likelier it is in its column than in its row."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, Key, PyTree, Scalar

from mvad_jax import losses
from mvad_jax.methods.cellwise.records import SPARE_GROUP, Blocks, Findings, Judged, Row, Verdict
from mvad_jax.methods.template import Attribution, Cells, memoized
from mvad_jax.networks import ColumnNetworks, noise
from mvad_jax.storable import storable
from mvad_jax.training import Diagnostics, Hyper, TrainStep, make_train_step
from mvad_jax.training.annealing import annealed

_FEATURES_OF_A_NUMBER = 4
_SUSPECTS = 3
_ENDLESS = 15.0
_NEVER = -1e4  # In nats.


@storable
@dataclasses.dataclass(frozen=True)
class CellwiseNetworks:
    """A number has a mixture of logistics and a chance of a gap, and a category has a softmax.

    The parameters are `{"network": ..., "judged": Judged}`.
    """

    blocks: Blocks
    width: int = 16
    components: int = 3
    resolution: float = 0.06
    """No interval is narrower, which bounds how sure of a number a network can be."""
    suspect: float = 3.0
    """A cell that is odder than this is hidden from the other columns' networks."""
    confidence: float = 0.65
    """Tempers the networks' evidence, since narrow mixtures are surer than they are right."""
    oddness_weight: float = 1.25
    common: float = 0.03
    rule: tuple[float, float, float] = (3.5, 2.0, 8.5)
    """Against a `common` value, evidence from the first gains the second a nat, up to the third.

    The penalty keeps a network from being as sure as a rule without exceptions deserves.
    """
    knee: float = 12.0
    """Evidence grows logarithmically beyond this."""
    slot_penalty: float = 0.5
    """A row's score is less by this times the logarithm of the number of slots."""

    @property
    def network(self) -> ColumnNetworks:
        return ColumnNetworks(self.width, 3 * self.components + 2)

    def score(self, params: PyTree, cells: Cells) -> Float[Array, " n"]:
        row = self.read(params["judged"], cells)
        verdict = self.judge(params, row, row.trusted)
        return self._total(params["judged"], self._evidence(params["judged"], verdict, cells))

    def attribute(self, params: PyTree, cells: Cells) -> Attribution:
        found = self.findings(params, cells)
        return Attribution(*(self.blocks.as_features(own, cells.values) for own in found[:2]))

    def findings(self, params: PyTree, cells: Cells) -> Findings:
        """A wrong cell makes others look wrong, so it is the one whose hiding clears them."""
        judged, row = params["judged"], self.read(params["judged"], cells)
        verdict = self.judge(params, row, row.trusted)
        against = _log_ratio(verdict)
        suspects = jax.lax.top_k(against, min(_SUSPECTS, against.shape[1]))[1]

        def relief(suspect: Int[Array, " n"]) -> Float[Array, "n judged"]:
            hidden = suspect[:, None] == jnp.arange(against.shape[1])[None]
            rest = _log_ratio(self.judge(params, row, row.trusted & ~hidden))
            return hidden * (jax.nn.relu(against - 1) - jax.nn.relu(rest - 1)).sum(1, keepdims=True)

        cleared = jax.lax.map(relief, suspects.T).sum(0).clip(0) * (against / 2).clip(0, 1)
        evidence = self._evidence(judged, verdict, cells)
        blame = jax.nn.softmax(evidence + _by_slot(judged, cleared), 1)
        # A number that is odd in its column may be just what its row foretells, and then the
        # network has no better value to offer than the typical one.
        count = len(judged.numbers)
        change = jnp.abs(verdict.expected[:, :count] - row.size)
        contradicted = (row.trusted & (against > 1.5))[:, :count]
        near = change <= jnp.where(contradicted, 1e-3, jnp.abs(row.size) / 3)
        foretold = jnp.pad(near & row.observed, ((0, 0), (0, against.shape[1] - count)))
        is_measure = jnp.arange(evidence.shape[1])[None] < self.blocks.measures
        typical = is_measure & _by_slot(judged, foretold)
        expected = jnp.where(typical, 0, _by_slot(judged, verdict.expected))
        chance = _by_slot(judged, verdict.in_row)
        return Findings(blame, expected, chance, self._total(judged, evidence))

    def read(self, judged: Judged, cells: Cells) -> Row:
        """Works in NumPy if it is given NumPy."""
        xp, blocks = cells.values.__array_namespace__(), self.blocks
        values, observed = (blocks.numbers_of(own)[:, judged.numbers] for own in cells)
        slots = xp.concat([judged.numbers, blocks.numbers + judged.categories])
        trusted = blocks.oddness_of(cells.values)[:, slots] <= math.log1p(self.suspect)
        codes = blocks.codes_of(cells.values)[:, judged.categories]
        return Row(*judged.quantiles.intervals(values), values, observed, codes, trusted)

    def judge(self, params: PyTree, row: Row, shown: Bool[Array, "n judged"]) -> Verdict:
        """Each cell in the light of those others of its row that are `shown`."""
        judged = params["judged"]
        held = row.codes[:, judged.owners] == judged.codes[None]
        inputs = _features(judged, row, held, shown)
        outputs: Any = self.network.apply(params["network"], inputs, *masks(judged))
        heads, logits = outputs
        parts = self._numbers(judged, row, heads), self._categories(judged, row, held, logits)
        return Verdict(*(jnp.concatenate(pair, 1) for pair in zip(*parts, strict=True)))

    @memoized
    def train_step(self) -> TrainStep:
        """Needs the hyper values of `annealed`, dropout, error_share, sparsity and decay."""
        return annealed(make_train_step(self.loss, _adam, part="network"))

    def loss(
        self, params: PyTree, key: Key[Array, ""], row: Row, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        """Of the trusted cells, with some others hidden so that a gap is no surprise later."""
        shown = row.trusted & (noise.uniform(key, row.trusted.shape) > hyper["dropout"])
        verdict = self.judge(params, row, shown)
        ratios = verdict.in_row / verdict.in_column
        cell_losses = losses.contaminated_likelihood(ratios, hyper["error_share"])
        fit = jnp.where(row.trusted, cell_losses, 0).mean(0).sum()
        return fit + self._penalty(params, hyper), {}

    def _numbers(self, judged: Judged, row: Row, heads: Array) -> Verdict:
        shift, gap_logit = heads[:2]
        offsets, sharpness, logits = jnp.split(heads[2:], 3)
        spread = jnp.linspace(-1, 1, self.components)[:, None, None]  # Else they would stay equal.
        centres = shift[None] + offsets + 0.2 * spread
        sharpness = jnp.exp(jnp.clip(sharpness + 0.3 * spread + 0.2, -2, 4))
        weights = jnp.exp(logits.clip(-20, 20))

        middle, quantiles = (row.low + row.high) / 2, judged.quantiles
        low = jnp.minimum(row.low, middle - self.resolution / 2)
        high = jnp.maximum(row.high, middle + self.resolution / 2)
        low = jnp.where(row.low <= quantiles.lows[None, :, 0], -_ENDLESS, low)
        high = jnp.where(row.high >= quantiles.highs[None, :, -1], _ENDLESS, high)
        ends = ((end[None] - centres) * sharpness for end in (low, high))
        # Python's sum fuses with its terms, and on a CPU a reduction does not.
        in_row = sum(weights * losses.logistic_interval(*ends)) / sum(weights)

        usual = judged.gap_shares[None]
        odds = usual * jnp.exp(gap_logit.clip(-20, 20))
        gap, unknown = odds / (odds + 1 - usual), usual == 0
        likeliest = jnp.take_along_axis(centres, weights.argmax(0)[None], 0)[0]
        return Verdict(
            jnp.where(row.observed, (1 - gap) * in_row, gap + unknown),
            jnp.where(
                row.observed, (1 - usual) * losses.logistic_interval(low, high), usual + unknown
            ),
            jnp.where(gap > 0.5, jnp.nan, quantiles.values(likeliest)),
            jnp.where(row.observed | row.trusted[:, : len(judged.numbers)], 1e-12, 1),
        )

    def _categories(self, judged: Judged, row: Row, held: Array, logits: Array) -> Verdict:
        owners, shares = masks(judged)[1], judged.shares[None]
        odds = shares * jnp.exp(logits.clip(-30, 30))
        own = jnp.where(owners[None] > 0, odds[:, None], 0)
        likeliest = judged.codes[own.argmax(2)] if owners.size else own[..., :0].sum(2)
        in_row = ((odds * held) @ owners.T) / (odds @ owners.T)
        doubt = jnp.where(
            row.trusted[:, len(judged.numbers) :], (judged.doubts[None] * held) @ owners.T, 1
        )
        return Verdict(in_row, (shares * held) @ owners.T, likeliest * self.blocks.code_unit, doubt)

    def _penalty(self, params: PyTree, hyper: Hyper) -> Scalar:
        """Each network pays for every column that it reads, and so reads few."""
        weights, judged = params["network"]["params"], params["judged"]
        sources, columns = _sources(judged), len(judged.groups)
        squares = jnp.square(weights["kernel"]).reshape(len(sources), columns, -1).sum(2)
        by_column = (sources[None] == jnp.arange(columns)[:, None]) @ squares
        lines = _tapered(jnp.abs(weights["line"])) + _tapered(jnp.abs(weights["class_line"])) / 3
        later = weights["second"]["kernel"], weights["heads"], weights["classes"]
        sparsity = hyper["sparsity"] * (_tapered(jnp.sqrt(by_column + 1e-8)) + lines / 4)
        return sparsity + hyper["decay"] * sum(jnp.square(own).sum() for own in later)

    def _evidence(self, judged: Judged, verdict: Verdict, cells: Cells) -> Float[Array, "n slots"]:
        (onset, gain, highest), nats = self.rule, _log_ratio(verdict)
        tempered = self.confidence * nats
        extra = jax.nn.relu(jnp.minimum(gain * (nats - onset), highest - tempered))
        against = tempered + extra * jnp.minimum(verdict.in_column / self.common, 1) ** 4
        oddness = self.oddness_weight * (jnp.exp(self.blocks.oddness_of(cells.values)) - 1)
        # On a CPU this product is far quicker than a gather, which no loop around it vectorises.
        to_slots = jnp.arange(against.shape[1])[:, None] == judged.places[None]
        evidence = self._bent(against) @ to_slots + self._bent(oddness)
        return (
            evidence if judged.present is None else evidence + _NEVER * (1 - judged.present[None])
        )

    def _bent(self, nats: Array) -> Array:
        return jnp.minimum(nats, self.knee) + 3 * jnp.log(1 + jax.nn.relu(nats - self.knee) / 3)

    def _total(self, judged: Judged, evidence: Float[Array, "n slots"]) -> Float[Array, " n"]:
        slots = evidence.shape[1] if judged.present is None else judged.present.sum()
        return jax.nn.logsumexp(evidence, 1) - self.slot_penalty * jnp.log(slots)


def masks(judged: Judged) -> tuple[Any, Any]:
    """Which features each network may see, and which classes each category owns."""
    xp = judged.groups.__array_namespace__()
    groups = judged.groups[_sources(judged)][:, None]
    spare = xp.minimum(groups, judged.groups[None]) == SPARE_GROUP
    visible = (groups != judged.groups[None]) & ~spare
    owners = judged.owners[None] == xp.arange(len(judged.categories))[:, None]
    return visible.astype(xp.float32), owners.astype(xp.float32)


def _sources(judged: Judged) -> Any:
    """The judged slot that each feature comes from."""
    xp, numbers = judged.groups.__array_namespace__(), len(judged.numbers)
    return xp.concat([*[xp.arange(numbers)] * _FEATURES_OF_A_NUMBER, numbers + judged.owners])


def _features(judged: Judged, row: Row, held: Array, shown: Array) -> Float[Array, "n f"]:
    """A number's rank and size, whether it is unknown or a gap; and each class's indicator."""
    numbers, categories = jnp.split(shown, [len(judged.numbers)], 1)
    known = numbers & row.observed
    # A tie is read at its middle quantile.
    middle = (jax.nn.sigmoid(row.low) + jax.nn.sigmoid(row.high)) / 2
    rank = jnp.log(middle / (1 - middle)) / 1.8
    gap = numbers & ~row.observed & (judged.gap_shares[None] > 0)
    parts = [
        rank * known,
        row.size.clip(-6, 6) * known,
        ~known,
        gap,
        held & categories[:, judged.owners],
    ]
    return jnp.concatenate(parts, 1, dtype=jnp.float32)


def _tapered(sizes: Array) -> Scalar:
    """Like their sum while they are small. A strong weight grows almost freely."""
    return jnp.log1p(sizes).sum()


def _log_ratio(verdict: Verdict) -> Float[Array, "n judged"]:
    return -jnp.log(jnp.maximum(verdict.in_row / verdict.in_column, verdict.doubt))


def _by_slot(judged: Judged, values: Float[Array, "n judged"]) -> Float[Array, "n slots"]:
    """With 0 for each slot that has no network."""
    return jnp.pad(values, ((0, 0), (0, 1)))[:, judged.places]


def _adam(learning_rate: Any) -> optax.GradientTransformation:
    return optax.adam(learning_rate, b2=0.99)
