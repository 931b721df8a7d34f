"""Training many runs at once. Those that differ only in their numbers share one `vmap`."""

import collections
import inspect
import threading
from collections.abc import Callable, Collection, Generator, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree

from mvad_jax.compiling import bounded_jit
from mvad_jax.cores import usable_cores
from mvad_jax.training.batches import BatchSource, MemberBatches
from mvad_jax.training.callbacks import Callback
from mvad_jax.training.calls import Call, finished
from mvad_jax.training.checkpoints import side_branch
from mvad_jax.training.chunks import History
from mvad_jax.training.devices import on_accelerator
from mvad_jax.training.driver import Between, DivergenceError, Pause, train
from mvad_jax.training.members import fetched, over_members, split_members, stack_members
from mvad_jax.training.progress import progress_bar
from mvad_jax.training.schedule import Schedule
from mvad_jax.training.steps import MEMBERS, TrainState, TrainStep


class Run(NamedTuple):
    """The arguments of one call of `train`."""

    step: TrainStep
    state: TrainState
    batches: BatchSource
    schedule: Schedule
    between: Between | None = None
    pauses: Collection[int] | None = None
    callback: Callback | None = None


class Branches(NamedTuple):
    """Trainings that could run at once. The reply is their results, or None if they cannot."""

    trainings: tuple[Any, ...]


Result = TypeVar("Result")
Carry = TypeVar("Carry")
Training = Generator[Run | Call | Branches, Any, Result]
"""Code that yields a `Run` where it would call `train`, and is sent what `train` would return."""
Outcome = tuple[TrainState, History] | DivergenceError

# More members than this in one call outgrow a core's cache, and each of them slows down.
_MEMBERS_PER_CORE = 4
# Callbacks need not be thread-safe.
_ONE_CALLBACK_AT_A_TIME = threading.RLock()


def alternating(
    run: Run, carry: Carry, between: Callable[[Carry, Pause], Any]
) -> Training[tuple[TrainState, History, Carry]]:
    """A run with other work at its pauses, whose own state is carried from each to the next.

    `between` returns the next carry and the pause. If it is a generator of calls, a sweep's states
    stay on their accelerator, and it sees a `Part` of each array.
    """

    def advance(pause: Pause) -> Pause:
        nonlocal carry
        carry, pause = between(carry, pause)
        return pause

    def advance_by_calls(pause: Pause) -> Generator[Call, Any, Pause]:
        nonlocal carry
        carry, pause = yield from between(carry, pause)
        return pause

    calls = inspect.isgeneratorfunction(between)
    state, history = yield run._replace(between=advance_by_calls if calls else advance)
    return state, history, carry


def complete(training: Training[Result], **options: Any) -> Result:
    """The result of a method's `fit`, training each run that it yields. `options` go to `train`."""
    outcome: Any = None
    while True:
        try:
            run = training.send(outcome)
        except StopIteration as finished:
            return finished.value
        if isinstance(run, Run):
            outcome = train(**run._asdict() | options)
        else:
            outcome = run.by_itself() if isinstance(run, Call) else None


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
    threaded = len(runs) > 1 and not mesh and not watched and not on_accelerator()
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
    shapes = tuple([getattr(leaf, "shape", ()) for leaf in leaves])
    return run.step, structure, shapes, run.batches.batch_bytes, run.schedule, pauses


def _part_width(members: int, cores: int) -> int:
    """One width for all parts, so that they share a program: the one that finishes soonest."""
    widths = range(_MEMBERS_PER_CORE, 0, -1)
    return min(widths, key=lambda width: -(-members // (width * cores)) * (width + 0.1))


def _train_alike(runs: list[Run], width: int, **options: Any) -> list[Outcome]:
    try:
        if width > 1:
            return _train_stacked(runs, width, **options)
        run = runs[0]._replace(between=runs[0].between and _exclusive(runs[0].between))
        return [train(**run._asdict(), **options)]
    except DivergenceError as error:
        return [error] * len(runs)


def _exclusive(between: Between) -> Between:
    def call(pause: Pause) -> Pause:
        with _ONE_CALLBACK_AT_A_TIME:
            return finished({0: between(pause)})[0]

    return call


def _train_stacked(runs: list[Run], width: int, **options: Any) -> list[Outcome]:
    """Copies of the last run fill up the width. A run that ends is carried along and ignored."""
    first = runs[0]
    stopped: dict[int, tuple[int, TrainState]] = {}
    diverged: set[int] = set()
    on_device = on_accelerator() and all(inspect.isgeneratorfunction(run.between) for run in runs)

    def between(pause: Pause) -> Pause:
        state = pause.state if on_device else jax.device_get(pause.state)
        sources = pause.batches.sources  # type: ignore[attr-defined]
        states = split_members(state, width, fetch=False)
        finite = np.asarray(_finite_on_device(state.params) if on_device else _finite(state.params))
        diverged.update(at for at in range(len(runs)) if not finite[at] and at not in stopped)
        work = {
            at: run.between(Pause(pause.epoch, states[at], sources[at]))  # type: ignore[misc]
            for at, run in enumerate(runs)
            if at not in stopped and at not in diverged
        }
        going: list[BatchSource | None] = [None] * len(runs)
        changed = False
        for at, member in finished(work).items():
            if member.stop:
                stopped[at] = pause.epoch, fetched(member.state)
            else:
                changed |= member.state is not states[at]
                states[at], going[at] = member.state, member.batches
        if all(source is None for source in going):
            return pause._replace(stop=True)
        state = stack_members(states) if changed else pause.state
        return Pause(pause.epoch, state, MemberBatches(going, width))

    def callback(epoch: int, metrics: dict[str, Any]) -> Any:
        """A run with a callback is the only one here."""
        return first.callback(epoch, {name: values[0] for name, values in metrics.items()})  # type: ignore[misc]

    state, history = train(
        over_members(first.step, shared_batch=False),
        stack_members([run.state for run in runs + runs[-1:] * (width - len(runs))]),
        MemberBatches([run.batches for run in runs], width),
        first.schedule,
        between=first.between and _exclusive(between),
        pauses=first.pauses,
        callback=None if first.callback is None else callback,
        **options,
    )

    def outcome(at: int, last: TrainState) -> Outcome:
        epochs, last = stopped.get(at, (None, last))
        own = {name: values[:epochs, at] for name, values in history.items()}
        if at in diverged or not np.isfinite(own["loss"]).all():
            return DivergenceError("the loss ran away")
        # A view would keep the weights of all members for as long as one is in use.
        return last._replace(params=jax.tree.map(np.array, last.params)), own

    return [outcome(at, last) for at, last in enumerate(split_members(state, len(runs)))]


def _finite(params: PyTree) -> Any:
    """For each member, whether all its weights are. NumPy stays NumPy."""
    leaves = jax.tree.leaves(params)
    xp = leaves[0].__array_namespace__()
    return xp.stack([xp.isfinite(leaf).all(tuple(range(1, leaf.ndim))) for leaf in leaves]).all(0)


_finite_on_device = bounded_jit(_finite)
