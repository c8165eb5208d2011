"""One job done by glmlr and by its peers: timed in turn, with the answers compared."""

import gc
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

Contender = Callable[[], object]

# A contender is repeated until it has used this much time, within these counts.
_SECONDS, _LEAST_RUNS, _MOST_RUNS = 3.0, 3, 200
# One run is enough for a contender that takes longer than this.
_SLOW_SECONDS = 8.0
# Idle BLAS threads spin for a moment after a peer's call, and would slow whoever runs next.
_SETTLE_SECONDS = 0.15


@dataclass(frozen=True)
class Race:
    """Each contender returns numbers that should agree, or None if it has none to compare.

    It may instead return a function that gives them, which is called off the clock.
    """

    ours: Contender
    peers: dict[str, Contender]
    target: float = 2.0  # times the fastest peer
    tolerance: float = 1e-4  # on the largest difference, relative to the largest value
    slow_peers: dict[str, Contender] = field(default_factory=dict)  # run only with --slow
    input_bytes: int | None = None  # the size of the columns used


@dataclass(frozen=True)
class Result:
    seconds: float
    difference: float | None  # from glmlr's answer
    peak_bytes: int | None


WORKLOADS: dict[str, Callable[[], Race]] = {}


def workload(build: Callable[[], Race]) -> Callable[[], Race]:
    """Register a race as "module.function". Its data are made only when it is run."""
    WORKLOADS[f"{build.__module__.rpartition('.')[2]}.{build.__name__}"] = build
    return build


def run(race: Race, slow: bool, memory: bool) -> dict[str, Result]:
    """The best time of each contender over interleaved rounds, glmlr's first."""
    contenders = {"glmlr": race.ours, **race.peers, **(race.slow_peers if slow else {})}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    answers = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while waiting := [name for name in contenders if _wants_more(times[name])]:
            for name in waiting:
                gc.collect()
                time.sleep(_SETTLE_SECONDS)
                turn_ends = time.perf_counter() + _SECONDS / 10
                while _wants_more(times[name]) and (start := time.perf_counter()) < turn_ends:
                    answers[name] = contenders[name]()
                    times[name].append(time.perf_counter() - start)
        return {
            name: Result(
                min(times[name]),
                _difference(answers["glmlr"], answers[name]),
                _peak(contender) if memory and name not in race.slow_peers else None,
            )
            for name, contender in contenders.items()
        }


def _wants_more(times: list[float]) -> bool:
    if times and min(times) > _SLOW_SECONDS:
        return False
    return len(times) < _LEAST_RUNS or (sum(times) < _SECONDS and len(times) < _MOST_RUNS)


def _difference(ours: object, theirs: object) -> float | None:
    if ours is None or theirs is None:
        return None
    ours, theirs = (np.asarray(x() if callable(x) else x, dtype=float) for x in (ours, theirs))
    return float(np.abs(ours - theirs).max() / np.abs(ours).max())


def _peak(contender: Contender) -> int:
    """Extra memory as tracemalloc sees it: all of NumPy's arrays, but not C++ libraries' own."""
    tracemalloc.start()
    try:
        contender()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
