"""OCSVM: the one-class support vector machine, on Nystroem features of a Gaussian kernel."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Key, Scalar

from mvad_jax.methods.one_class.interface import Row, Rows, Weights
from mvad_jax.networks import noise
from mvad_jax.numerics.linear import exact_dot, whitening
from mvad_jax.numerics.sampling import at_most
from mvad_jax.storable import storable

_JITTER = 1e-4
_BISECTIONS = 30


@storable
class BoundaryFit(NamedTuple):
    """The boundary is where the landmarks' kernels, times their coefficients, sum to one."""

    landmarks: Float[Array, "m d"]
    coefficients: Float[Array, " m"]
    present: Bool[Array, " m"]
    gamma: Scalar


@storable
@dataclasses.dataclass(frozen=True)
class KernelBoundary:
    """Scores minus the log of the kernel sum: 0 on a boundary with a share `nu` of rows outside.

    `gamma` is the kernel's inverse squared width; None takes two over the total variance.
    """

    nu: float = 0.25
    gamma: float | None = None
    landmarks: int = 256
    iterations: int = 300
    sample_size: int = 8192
    floor: float = 0.01

    def fit(self, key: Key[Array, ""], rows: Rows, weights: Weights) -> BoundaryFit:
        rows, weights = at_most(noise.fold(key, 0), rows, weights, self.sample_size)
        landmarks, present = at_most(noise.fold(key, 1), rows, weights, self.landmarks)
        present = (present > 0).astype(rows.dtype)
        shares = (weights + 1e-30) / (weights + 1e-30).sum()
        variance = exact_dot(shares, (rows - exact_dot(shares, rows)[None]) ** 2).sum()
        gamma = jnp.asarray(self.gamma or 2 / jnp.maximum(variance, 1e-6), rows.dtype)

        kernels = jax.vmap(lambda row: jnp.exp(_log_kernel(landmarks, gamma, row)) * present)
        whitener = whitening(kernels(landmarks) * present[:, None], _JITTER)
        features = exact_dot(kernels(rows), whitener)
        normal, offset = _solve_dual(features, shares / self.nu, self.iterations)
        coefficients = present * exact_dot(whitener, normal) / jnp.maximum(offset, 1e-12)
        return BoundaryFit(landmarks * present[:, None], coefficients, present > 0, gamma)

    def score(self, params: BoundaryFit, row: Row) -> Scalar:
        logs = _log_kernel(params.landmarks, params.gamma, row)
        total = exact_dot(jnp.exp(logs), params.coefficients)
        # Far out the approximate sum underflows or turns negative; a floor keeps those rows ranked.
        floor = jnp.where(params.present, logs, -1e30).max() + jnp.log(self.floor / len(logs))
        return -jnp.where(total > 1e-20, jnp.maximum(jnp.log(total.clip(1e-20)), floor), floor)


def _log_kernel(landmarks: Float[Array, "m d"], gamma: Scalar, row: Row) -> Float[Array, " m"]:
    squared = jnp.sum(landmarks**2, 1) - 2 * exact_dot(landmarks, row) + jnp.sum(row**2)
    return -gamma * jnp.maximum(squared, 0)


def _solve_dual(features: Array, caps: Weights, iterations: int) -> tuple[Array, Scalar]:
    """Minimise `|features.T @ a|` over `0 <= a <= caps` with `sum(a) = 1`, by Nesterov's method.

    Returns the separating plane's normal and offset.
    """
    # The sum is fixed, so the mean feature does not limit the step.
    live = caps > 1e-20
    mean = exact_dot(caps, features) / caps.sum()
    centred = jnp.where(live[:, None], features - mean[None], 0)
    curvature = jnp.linalg.norm(exact_dot(centred.T, centred)) + 1e-3

    def improve(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        current, previous = carry
        ahead = current + index / (index + 3) * (current - previous)
        gradient = exact_dot(centred, exact_dot(ahead, features))
        return _project(ahead - gradient / curvature, caps)[0], current

    first = caps / caps.sum()
    multipliers = jax.lax.fori_loop(0, iterations, improve, (first, first))[0]
    normal = exact_dot(multipliers, features)
    # The offset is the multiplier of the sum, which one more projection reveals.
    margins = exact_dot(features, normal)
    shift = _project(multipliers - margins / curvature, caps)[1]
    return normal, -shift * curvature


def _project(values: Weights, caps: Weights) -> tuple[Weights, Scalar]:
    """The nearest point with `0 <= a <= caps` and `sum(a) = 1`, and the shift that leads there."""

    def halve(_: Array, bounds: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        low, high = bounds
        middle = (low + high) / 2
        too_much = jnp.clip(values - middle, 0, caps).sum() > 1
        return jnp.where(too_much, middle, low), jnp.where(too_much, high, middle)

    shift = jax.lax.fori_loop(0, _BISECTIONS, halve, ((values - caps).min(), values.max()))[0]
    return jnp.clip(values - shift, 0, caps), shift
