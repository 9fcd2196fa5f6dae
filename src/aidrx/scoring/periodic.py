"""What a longer period or batching would save on periodic flows, found by replaying the changed traffic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aidrx.causes import NO_REPLY, Times
from aidrx.engine.attribution import Attribution
from aidrx.engine.result import Result
from aidrx.engine.run import Run
from aidrx.scoring.beats import Beats, Places, find_beats
from aidrx.scoring.score import saving
from aidrx.trace import Trace


class PeriodicFlow(NamedTuple):
    """The fields are the keys of a JSON result. A saving is a share of the run's energy, or None if not replayed."""

    flow: str
    period_s: float
    beats: int
    packets_per_beat: float
    saving_at_2x_period: float | None = None
    saving_at_4x_period: float | None = None
    saving_if_batched: float | None = None
    """If each beat waited, for less than a period, for other traffic. It is also None if no beat could."""


@dataclass(frozen=True, kw_only=True)
class Periodic:
    flows: Sequence[PeriodicFlow]
    """The costliest first."""
    saving_if_aligned: float | None
    """If all of them waited for the beats of the one with the shortest period."""

    def to_dict(self) -> dict[str, Any]:
        return {"flows": [each._asdict() for each in self.flows], "saving_if_aligned": self.saving_if_aligned}


def periodic_of(result: Result, attribution: Attribution, replayed: int | None = None) -> Periodic:
    """Changes are replayed for the `replayed` costliest flows, or else for all. Each takes up to three runs."""
    trace, energy = result.trace, {each.flow: each.energy for each in attribution.flows}
    found = sorted(find_beats(trace), key=lambda beats: -energy.get(beats.flow, 0))

    def saved(changed: Trace | None) -> float | None:
        if changed is None:
            return None
        run = Run(result.policy, changed, result.cell, seed=result.seed)
        return saving(run.finish().mean_power, result.mean_power)

    def described(rank: int, beats: Beats) -> PeriodicFlow:
        count = len(beats.start_ns)
        flow = PeriodicFlow(beats.flow, beats.period_ns / 1e9, count, len(beats.packets) / count)
        if replayed is not None and rank >= replayed:
            return flow
        return flow._replace(
            saving_at_2x_period=saved(thinned(trace, beats, 2)),
            saving_at_4x_period=saved(thinned(trace, beats, 4)),
            saving_if_batched=saved(batched(trace, beats)),
        )

    return Periodic(
        flows=[described(rank, beats) for rank, beats in enumerate(found)],
        saving_if_aligned=saved(aligned(trace, found)) if len(found) > 1 and replayed != 0 else None,
    )


def thinned(trace: Trace, beats: Beats, factor: int) -> Trace:
    """With only one beat in `factor`."""
    kept = np.ones(len(trace), np.bool_)
    kept[beats.packets] = beats.beat % factor == 0
    return _rearranged(trace, np.flatnonzero(kept), np.zeros(len(trace), np.int64))


def batched(trace: Trace, beats: Beats) -> Trace | None:
    """With each beat held until the next packet of other traffic. None if that moves no beat."""
    others = ~trace.local
    others[beats.packets] = False
    return _held(trace, [beats], trace.time_ns[others])


def aligned(trace: Trace, timers: Sequence[Beats]) -> Trace | None:
    """With each beat held until the next one of the timer that has the shortest period."""
    leader, *others = sorted(timers, key=lambda beats: beats.period_ns)
    return _held(trace, others, leader.start_ns)


def _held(trace: Trace, timers: Sequence[Beats], chances_ns: Times) -> Trace | None:
    """A beat that has no chance within its period keeps its time."""
    shift_ns, chances_ns = np.zeros(len(trace), np.int64), np.append(chances_ns, np.iinfo(np.int64).max)
    for beats in timers:
        wait_ns = chances_ns[np.searchsorted(chances_ns, beats.start_ns)] - beats.start_ns
        shift_ns[beats.packets] = np.where(wait_ns < beats.period_ns, wait_ns, 0)[beats.beat]
    if not shift_ns.any():
        return None
    return _rearranged(trace, np.argsort(trace.time_ns + shift_ns, kind="stable"), shift_ns)


def _rearranged(trace: Trace, order: Places, shift_ns: Times) -> Trace:
    """The packets in `order`, each that much later. One keeps its cause and its lag if the two moved together."""
    place = np.full(len(trace) + 1, NO_REPLY, np.int32)
    place[order] = np.arange(len(order))
    answers = np.where(shift_ns == shift_ns[trace.answers], place[trace.answers], np.int32(NO_REPLY))
    columns = trace.columns(order)
    columns["time_ns"] += shift_ns[order]
    return replace(trace, **columns, answers=answers[order])
