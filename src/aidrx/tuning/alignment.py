"""Settings whose on-duration is laid on periodic downlink traffic, as Rel-18 foresees for XR."""

import math
from itertools import product

import numpy as np

from aidrx.scoring.sample import BLOCKS, per_block
from aidrx.tuning.judge import Judge
from aidrx.tuning.space import Coordinates, Space

# How closely arrivals must gather at one phase of a cycle: the length of their mean phasor. Assumptions.
_LEAST_CONCENTRATION, _LEAST_BURSTS = 0.4, 50
_BURST_GAP_NS = 1_000_000
_CYCLES_TRIED, _OFFSETS_TRIED = 2, 21


def aligned_starts(judge: Judge, space: Space) -> list[Coordinates]:
    """Settings near the phase of each cycle that the judge's blocks of traffic keep time with."""
    sample = judge.evaluator.samples[0]
    times = sample.trace.lanes.dl_time_ns
    times = times[np.repeat(judge.blocks[:BLOCKS], per_block(times, sample.edges_ns))]
    bursts_ms = times[np.diff(times, prepend=-_BURST_GAP_NS) >= _BURST_GAP_NS] / 1e6
    if len(bursts_ms) < _LEAST_BURSTS:
        return []
    phasors = {cycle: np.exp(2j * np.pi * bursts_ms / float(cycle)).mean() for cycle in space.cycles}
    # Traffic keeps time with its period and with each fraction of it. The longest needs the fewest wake-ups.
    locked = [cycle for cycle, phasor in phasors.items() if abs(phasor) >= _LEAST_CONCENTRATION]
    starts, lead_ms = [], space.cell.lead_slots * space.cell.slot_ms
    for cycle in locked[-_CYCLES_TRIED:]:
        centre_ms = np.angle(phasors[cycle]) / (2 * np.pi) * float(cycle) + lead_ms
        lengths = [on for on in space.on_durations if on <= 20]
        last_slot = space.cell.slots(math.floor(cycle)) - 1
        for on, inactivity, early in product(
            lengths, space.inactivities[:4:3], np.linspace(0, 1, _OFFSETS_TRIED)
        ):
            offset_ms = (centre_ms - float(on) * early) % float(cycle)
            offset = min(int(offset_ms * space.cell.slots_per_ms), last_slot)
            starts.append(Coordinates(cycle, inactivity, on, offset_slots=offset))
    return [setting for setting in dict.fromkeys(starts) if setting in space]
