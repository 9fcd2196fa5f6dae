"""A lower bound on the power of any schedule that meets the target.

For every price on delay, the least relaxed cost less the price of the delay allowed is such a bound (weak
Lagrangian duality). The best price is searched for. Of the target it keeps the mean delay, the cap on sleep and,
in closed-loop replay, the time of exchanges. The relaxed problem holds only the packets whose times are fixed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aidrx import progress
from aidrx.radio.cell import Cell
from aidrx.radio.power import POWER, PowerState
from aidrx.scoring.grants import disjoint, grant_windows
from aidrx.scoring.relaxation import Floats, Ints, Problem, Sleep, idle_rate, least_cost
from aidrx.scoring.round_trips import NO_ZONES, Chains, chains_of, zones_of
from aidrx.scoring.sample import sample_of
from aidrx.trace import NO_REPLY, Trace

_PRICES = 0.01, 3000.0  # per packet and slot, in units of a listening slot's energy over 50
_STEPS = 9
_SILENCE_KEPT = 32  # how much of a long silence is solved slot by slot, in sleeps of the longest length


@dataclass(frozen=True, kw_only=True)
class Bound:
    energy: float
    mean_power: float
    duration_s: float
    """The mean power is a bound for runs that last no longer than this."""
    price: float
    """Energy per packet and millisecond of delay: what the last of the allowed delay is worth."""


def lower_bound(
    trace: Trace,
    cell: Cell,
    *,
    mean_delay_ms: float,
    max_sleep_ms: float,
    exchange_time_ms: float | None = None,
    max_duration_s: float = 0,
) -> Bound:
    """For the replay that `trace` is set to. `exchange_time_ms` limits the figure of that name in a result.

    A run goes on until the last packet is delivered. One more sleep and what is queued are always allowed for. In
    closed-loop replay waits add up, so give `max_duration_s` to cover runs that last longer.
    It assumes that the gNB grants a reported uplink backlog within one HARQ turnaround.
    """
    sample = sample_of(trace, cell).trace  # any price gives a true bound, so a sample may choose it
    dual = _dual(sample, cell, mean_delay_ms, max_sleep_ms)
    unit = cell.power.pdcch_only * cell.slot_ms / 50
    with progress.task("Bounding the power", _STEPS + 2) as report:

        def at_log_price(log_price: float) -> float:
            report(1)
            return dual(math.exp(log_price) * unit)

        price = math.exp(_peak(at_log_price, *map(math.log, _PRICES))) * unit
        energy, price = max((dual(each), each) for each in (price, 0.0))
        if sample is not trace:
            energy = _dual(trace, cell, mean_delay_ms, max_sleep_ms)(price)
        if exchange_time_ms is not None and not trace.open_loop and len(trace.exchanges):
            chains = chains_of(trace, cell, exchange_time_ms)
            energy = max(energy, _dual(trace, cell, mean_delay_ms, max_sleep_ms, chains)(price))
    duration_ms = trace.duration_s * 1000 + 2 * cell.slot_ms + _overrun_ms(trace, cell, max_sleep_ms)
    energy, duration_ms = max(float(energy), 0.0), max(duration_ms, max_duration_s * 1000)
    return Bound(
        energy=energy,
        mean_power=energy / duration_ms,
        duration_s=duration_ms / 1000,
        price=float(price * cell.slots_per_ms),
    )


def _peak(function: Callable[[float], float], low: float, high: float) -> float:
    """Golden-section search."""
    share = (math.sqrt(5) - 1) / 2
    left, right = high - share * (high - low), low + share * (high - low)
    at_left, at_right = function(left), function(right)
    for _ in range(_STEPS):
        if at_left >= at_right:
            high, right, at_right = right, left, at_left
            left = high - share * (high - low)
            at_left = function(left)
        else:
            low, left, at_left = left, right, at_right
            right = low + share * (high - low)
            at_right = function(right)
    return left if at_left >= at_right else right


def _overrun_ms(trace: Trace, cell: Cell, max_sleep_ms: float) -> float:
    lanes, last_ms = trace.lanes, -math.inf
    for times_ns, sizes, mbps in (
        (lanes.dl_time_ns, lanes.dl_bytes, cell.dl_mbps),
        (lanes.ul_time_ns, lanes.ul_bytes, cell.ul_mbps),
    ):
        queued_ms = np.cumsum(sizes[::-1], dtype=np.float64)[::-1] * (1 + cell.error_rate) / (mbps * 125)
        last_ms = float(np.max(times_ns / 1e6 + queued_ms, initial=last_ms))
    exchange_ms = cell.request_period_ms + cell.grant_delay_ms + 2 * cell.harq_turnaround_ms
    return max(last_ms + max_sleep_ms + exchange_ms - trace.end_ns / 1e6, 0)


def _dual(
    trace: Trace, cell: Cell, mean_delay_ms: float, max_sleep_ms: float, chains: Chains | None = None
) -> Callable[[float], float]:
    """The bound on energy that each price gives."""
    power, lanes, first = cell.power, trace.lanes, trace.start_ns // cell.slot_ns
    listening = min(power.pdcch_only, power.pdcch_pdsch, *([power.tracking] if cell.beams else []))
    if len(lanes.ul_index) and (cell.beams or "F" in cell.pattern):
        listening = min(listening, power.uplink)
    sleeps = _sleeps(cell, int(max_sleep_ms * cell.slots_per_ms), listening)
    dl_ns = lanes.dl_time_ns[(lanes.dl_answers == NO_REPLY) | trace.open_loop]
    ul_ns = lanes.ul_time_ns[(lanes.ul_answers == NO_REPLY) | trace.open_loop]
    starts, ends = grant_windows(cell, np.unique(-(-ul_ns // cell.slot_ns)))
    problem = Problem(
        slots=max(-(-trace.end_ns // cell.slot_ns) - first, 1),
        arrivals=(dl_ns - first * cell.slot_ns) / cell.slot_ns + cell.lead_slots,
        window_starts=starts - first,
        window_ends=ends - first,
        listening=listening * cell.slot_ms,
    )
    # Every packet waits for the scheduler's lead, and one that has a cause for its own slot too.
    allowed = len(lanes.dl_index) * (mean_delay_ms * cell.slots_per_ms - cell.lead_slots - 1) + len(dl_ns)
    sending = max(power.uplink - max(listening, power.micro_sleep), 0) * cell.slot_ms * (not cell.beams)
    # Receiving costs more than listening. That is charged by the byte or by the wake-up, whichever says more.
    receiving, fixed = max(power.pdcch_pdsch - listening, 0) * cell.slot_ms, 0.0
    blocks = int(lanes.dl_bytes.sum(dtype=np.int64)) / cell.dl_bytes_per_slot
    pause = cell.slots(power.sleeps[1].transition_ms) + 1  # the shortest sleep that has a transition
    wake_ups = np.count_nonzero(np.diff(problem.arrivals, prepend=-np.inf) > pause)
    if blocks > wake_ups + (len(chains.chain) - len(chains.starts) if chains else 0):
        fixed, receiving = blocks * receiving, 0
    zones = zones_of(chains, sleeps, problem.listening, sending, receiving) if chains else NO_ZONES
    problem = problem._replace(
        zone_starts=(zones.starts - first).clip(-1, problem.slots),
        zone_ends=(zones.ends - first).clip(-1, problem.slots),
    )
    # A block is sent for each grant. Those that may fall in a zone are counted there.
    outside = np.searchsorted(zones.ends, starts) == np.searchsorted(zones.starts, ends, side="right")
    counted = outside & (problem.window_ends < problem.slots)
    fixed += zones.energy + len(disjoint(starts[counted], ends[counted])) * sending
    problem, skipped = _without_long_silences(problem, sleeps)

    def dual(price: float) -> float:
        # A schedule that wakes and leaves a packet waiting saves the reception, but pays for a pause.
        service = float(min(receiving, price * pause))
        return least_cost(problem, sleeps, price, service) - price * allowed + fixed + skipped

    return dual


def _sleeps(cell: Cell, cap: int, listening: float) -> list[Sleep]:
    """A kind of sleep for each level. The deepest has a second, for sleeps so long that tracking is due."""
    power, kinds = cell.power, []
    not_awake = [*power.sleep_states, PowerState.CSI_AND_SRS]
    # No slot within a sleep may cost less than the sleep, whatever measured powers say.
    least = min(listening, float(np.delete(power.table[:, POWER], not_awake).min()))
    for level in power.sleeps:
        least, has_transition = min(least, level.power), level.transition_ms > 0
        shortest = cell.slots(level.transition_ms) + has_transition
        kinds.append(Sleep(shortest, cap, level.transition_energy, least * cell.slot_ms, has_transition))
    if cell.tracking_period_ms:
        deepest, tracking = kinds.pop(), (power.tracking - least) * cell.slot_ms
        tracks_from = max(cell.slots(cell.tracking_period_ms), deepest.shortest)
        kinds.append(deepest._replace(longest=min(tracks_from - 1, cap)))
        kinds.append(deepest._replace(shortest=tracks_from, entry=deepest.entry + tracking))
    return [kind for kind in kinds if kind.shortest <= kind.longest]


def _without_long_silences(problem: Problem, sleeps: list[Sleep]) -> tuple[Problem, float]:
    """The problem with the middle of each long silence cut out, and the least that those parts cost."""
    kept = _SILENCE_KEPT * (sleeps[0].longest + 1)
    edges = [0, problem.slots], problem.zone_starts, problem.zone_ends
    marks = np.sort(np.concatenate([*edges, problem.arrivals, problem.window_starts]))
    silences = np.diff(marks)
    long = np.flatnonzero(silences > 2 * kept)
    cuts = (silences[long] - kept).astype(np.int64)
    removed = np.append(0, np.cumsum(cuts))

    def moved(times: Floats | Ints) -> Any:
        return times - removed[np.searchsorted(marks[long + 1], times, side="right")]

    shift = problem.window_starts - moved(problem.window_starts)
    shorter = problem._replace(
        slots=problem.slots - int(removed[-1]),
        arrivals=moved(problem.arrivals),
        window_starts=problem.window_starts - shift,
        window_ends=problem.window_ends - shift,
        zone_starts=moved(problem.zone_starts),
        zone_ends=moved(problem.zone_ends),
    )
    # A cut may fall within a sleep and split it in two, so one whole sleep is taken off for each.
    longest = [each for each in sleeps if each.longest == sleeps[0].longest]
    one_sleep = min(each.entry + each.per_slot * each.longest for each in longest) + problem.listening
    return shorter, float(removed[-1] * idle_rate(sleeps, problem.listening) - len(cuts) * one_sleep)
