"""Training many runs at once. Those that differ only in their numbers share one `vmap`."""

import collections
import threading
from collections.abc import Callable, Collection, Generator, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh

from mvad_jax.training.batches import BatchSource, MemberBatches
from mvad_jax.training.callbacks import Callback
from mvad_jax.training.checkpoints import side_branch
from mvad_jax.training.chunks import History
from mvad_jax.training.devices import usable_cores
from mvad_jax.training.driver import DivergenceError, Pause, train
from mvad_jax.training.members import over_members, stack_members, take_member
from mvad_jax.training.progress import progress_bar
from mvad_jax.training.schedule import Schedule
from mvad_jax.training.steps import MEMBERS, TrainState, TrainStep


class Run(NamedTuple):
    """The arguments of one call of `train`."""

    step: TrainStep
    state: TrainState
    batches: BatchSource
    schedule: Schedule
    between: Callable[[Pause], Pause] | None = None
    pauses: Collection[int] | None = None
    callback: Callback | None = None


Result = TypeVar("Result")
Carry = TypeVar("Carry")
Training = Generator[Run, tuple[TrainState, History], Result]
"""Code that yields a `Run` where it would call `train`, so that it can be trained among others."""
Outcome = tuple[TrainState, History] | DivergenceError

# More members than this in one call outgrow a core's cache, and each of them slows down.
_MEMBERS_PER_CORE = 4
# Callbacks need not be thread-safe.
_ONE_CALLBACK_AT_A_TIME = threading.RLock()


def alternating(
    run: Run, carry: Carry, between: Callable[[Carry, Pause], tuple[Carry, Pause]]
) -> Training[tuple[TrainState, History, Carry]]:
    """A run with other work at its pauses, whose own state is carried from each to the next."""

    def advance(pause: Pause) -> Pause:
        nonlocal carry
        carry, pause = between(carry, pause)
        return pause

    state, history = yield run._replace(between=advance)
    return state, history, carry


def complete(training: Training[Result], **options: Any) -> Result:
    """The result of a method's `fit`, training each run that it yields. `options` go to `train`."""
    outcome: Any = None
    while True:
        try:
            run = training.send(outcome)
        except StopIteration as finished:
            return finished.value
        outcome = train(**run._asdict() | options)


def train_together(
    runs: Sequence[Run],
    *,
    mesh: Mesh | None = None,
    whole_batches: bool = False,
    progress: bool = True,
) -> list[Outcome]:
    """What `train` returns for each run, or the `DivergenceError` that it would raise.

    A mesh's "members" axis splits the runs. The other arguments are those of `train`.
    Runs with a callback are trained one after another, so that it hears of one at a time.
    """
    watched = any(run.callback is not None for run in runs)
    threaded = len(runs) > 1 and not mesh and not watched and jax.default_backend() == "cpu"
    cores = usable_cores() if threaded else 1
    alike = collections.defaultdict(list)
    for place, run in enumerate(runs):
        alike[_program(run) if run.callback is None else place].append(place)
    parts = []
    for places in alike.values():
        ways = dict(mesh.shape).get(MEMBERS, 1) if mesh and len(runs) > 1 else 1
        width = _part_width(len(places), cores) if threaded else -(-len(places) // ways) * ways
        parts += [(places[at : at + width], width) for at in range(0, len(places), width)]

    steps = sum(np.prod(runs[places[0]].schedule) for places, _ in parts)
    cancelled = threading.Event()
    with progress_bar(int(steps), progress) as show:

        def advance(done: int, loss: float) -> None:
            if cancelled.is_set():
                raise KeyboardInterrupt
            show(done, loss)

        def train_part(places: list[int], width: int) -> list[Outcome]:
            own = [runs[place] for place in places]
            return _train_alike(
                own, width, mesh=mesh, whole_batches=whole_batches, progress=advance
            )

        if threaded:
            # XLA gives a small network one core, but runs calls from several threads side by side.
            with ThreadPoolExecutor(cores) as pool:
                branches: list[Any] = [side_branch(str(places)) for places, _ in parts]
                jobs = [
                    pool.submit(b.run, train_part, *p) for b, p in zip(branches, parts, strict=True)
                ]
                try:
                    results = [job.result() for job in jobs]
                finally:
                    cancelled.set()
                    pool.shutdown(cancel_futures=True)
        else:
            results = [train_part(*part) for part in parts]
    outcomes = {
        place: outcome
        for (places, _), result in zip(parts, results, strict=True)
        for place, outcome in zip(places, result, strict=True)
    }
    return [outcomes[place] for place in range(len(runs))]


def _program(run: Run) -> Hashable:
    leaves, structure = jax.tree.flatten(run.state)
    pauses = run.between and (run.pauses is None or frozenset(run.pauses),)
    shapes = tuple(map(np.shape, leaves))
    return run.step, structure, shapes, run.batches.batch_bytes, run.schedule, pauses


def _part_width(members: int, cores: int) -> int:
    """One width for all parts, so that they share a program: the one that finishes soonest."""
    widths = range(_MEMBERS_PER_CORE, 0, -1)
    return min(widths, key=lambda width: -(-members // (width * cores)) * (width + 0.1))


def _train_alike(runs: list[Run], width: int, **options: Any) -> list[Outcome]:
    runs = [run._replace(between=run.between and _exclusive(run.between)) for run in runs]
    try:
        if width > 1:
            return _train_stacked(runs, width, **options)
        return [train(**runs[0]._asdict(), **options)]
    except DivergenceError as error:
        return [error] * len(runs)


def _exclusive(between: Callable[[Pause], Pause]) -> Callable[[Pause], Pause]:
    def call(pause: Pause) -> Pause:
        with _ONE_CALLBACK_AT_A_TIME:
            return between(pause)

    return call


def _train_stacked(runs: list[Run], width: int, **options: Any) -> list[Outcome]:
    """Copies of the last run fill up the width. A run that stops is carried along and ignored."""
    members = [Pause(0, run.state, run.batches) for run in runs]

    def stacked() -> tuple[TrainState, MemberBatches]:
        states = [member.state for member in members]
        states += states[-1:] * (width - len(states))
        return stack_members(states), MemberBatches([m.batches for m in members], width)

    def between(pause: Pause) -> Pause:
        for place, (run, member) in enumerate(zip(runs, members, strict=True)):
            if run.between and not member.stop:
                own = Pause(pause.epoch, take_member(pause.state, place), member.batches)
                diverged = not all(np.isfinite(x).all() for x in jax.tree.leaves(own.state.params))
                members[place] = own if diverged else run.between(own)
        return Pause(pause.epoch, *stacked(), stop=all(member.stop for member in members))

    first = runs[0]

    def callback(epoch: int, metrics: dict[str, Any]) -> Any:
        """A run with a callback is the only one here."""
        return first.callback(epoch, {name: values[0] for name, values in metrics.items()})  # type: ignore[misc]

    state, history = train(
        over_members(first.step, shared_batch=False),
        *stacked(),
        first.schedule,
        between=first.between and between,
        pauses=first.pauses,
        callback=None if first.callback is None else callback,
        **options,
    )

    def outcome(place: int, member: Pause) -> Outcome:
        epochs = member.epoch if member.stop else None
        own = {name: values[:epochs, place] for name, values in history.items()}
        if not np.isfinite(own["loss"]).all():
            return DivergenceError("the loss ran away")
        return member.state if member.stop else take_member(state, place), own

    return [outcome(place, member) for place, member in enumerate(members)]
