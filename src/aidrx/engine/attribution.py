"""A run's energy by flow: what each adds to what the UE would spend with no traffic.

The policy is run on silence too, and the two timelines are subtracted. A packet is charged the difference from when
it is ready, or from the wake-up that delivers it if that is earlier, until the next packet takes over. So its tail
lasts for as long as the two runs differ, which is until the UE is released where the cell does that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx.causes import Flags, Index
from aidrx.engine.result import Result
from aidrx.engine.run import Run
from aidrx.radio.power import POWER, TRANSITION_MS, PowerModel, energy
from aidrx.trace import Trace

ALL_TRAFFIC, NO_TRAFFIC = "All traffic", "With no traffic"
Slots = NDArray[np.int64]
Floats = NDArray[np.float64]


class FlowCost(NamedTuple):
    """The fields are the keys of a JSON result. Energy is in the cell's unit of power times milliseconds."""

    flow: str
    packets: int
    bytes: int
    wake_ups: int
    """Those in which a packet of this flow was the first to be delivered."""
    energy: float
    mean_power: float
    share: float
    """Of the run's energy."""
    tail_energy: float
    """The part of `energy` that is spent after its packets, while no other packet waits."""
    tail_s: float
    """How much longer the modem is awake in those tails than with no traffic."""


@dataclass(frozen=True, kw_only=True)
class Attribution:
    """The energies of `flows` and `no_traffic` add up to the run's, and so do the wake-ups."""

    flows: Sequence[FlowCost]
    """The costliest first."""
    no_traffic: FlowCost
    """It has the energy of the run on silence, and the wake-ups that delivered no packet."""


def lumped(costs: Sequence[FlowCost]) -> list[FlowCost]:
    """Several flows as one row. A lone flow keeps its name."""
    if len(costs) < 2:
        return list(costs)
    _, *columns = zip(*costs, strict=True)
    return [FlowCost._make([f"{len(costs):,} other flows", *map(sum, columns)])]


def flows_of(trace: Trace) -> tuple[Index, tuple[str, ...]]:
    """Each packet's flow, and the flows' names. A trace that names none is one flow."""
    if trace.flow is None:
        return np.zeros(len(trace), np.int32), (ALL_TRAFFIC,)
    return trace.flow, trace.flow_names


def dormant_states(power: PowerModel) -> Flags:
    """For each state, whether leaving it is a wake-up. Micro sleep counts as awake."""
    return np.asarray((power.table[:, TRANSITION_MS] > 0) | (power.table[:, POWER] < power.micro_sleep))


def work_of(result: Result) -> int:
    """Its packets and its sleeps, which is what the time and the memory of another run follow."""
    return len(result.trace) + int(result.entries[result.cell.power.sleep_states].sum())


class StatesRun(Run):
    """A run whose timeline has only the states. The decisions would take several times their memory."""

    def _work(self, until_slot: int) -> bool:
        reached = super()._work(until_slot)
        del self._decision_parts[1:]
        return reached


def with_timeline(result: Result) -> Result:
    """A run that kept no timeline is made again, with the same seed and so the same outcome."""
    return _recorded(result, result.trace) if result.changes is None else result


def _recorded(like: Result, trace: Trace, *, released: bool = False) -> Result:
    run = StatesRun(like.policy, trace, like.cell, seed=like.seed, timeline=True)
    if released and run.link.release_after:
        run.ue.rrc.release_at = run.start_slot
    return replace(run.finish(like.budget_ms), decision_log=None)


def _on_silence(result: Result) -> Result:
    """A run begins connected only for its first packet, so this one is released as soon as the cell can."""
    end_ns = int(result.start_slot + result.slots.sum()) * result.cell.slot_ns
    silence = replace(Trace.from_arrays(time_s=[]), start_ns=result.trace.start_ns, end_ns=end_ns)
    return _recorded(result, silence, released=True)


def _spent_between(result: Result, edges: Slots) -> tuple[Floats, Floats]:
    """The energy and the slots awake from each edge to the next, and from the last to the end of the run.

    A sleep's transitions are paid as it ends, so they fall after an edge that is at that moment. An entry of an
    awake state is no transition, and has no stretch.
    """
    (starts, ends, states), cell = result.stretches(), result.cell
    table, awake = cell.power_table, ~dormant_states(cell.power)
    stretch = np.maximum(np.searchsorted(starts, edges) - 1, 0)
    into, state, lengths = edges - starts[stretch], states[stretch], ends - starts

    def between(of_stretch: NDArray[np.number], per_slot: NDArray[np.number]) -> Floats:
        so_far = np.append(0.0, np.cumsum(of_stretch))
        return np.asarray(np.diff(so_far[stretch] + per_slot[state] * into, append=so_far[-1]))

    return (
        between(
            energy(table, states, lengths * cell.slot_ms, ~awake[states]), table[:, POWER] * cell.slot_ms
        ),
        between(lengths * awake[states], awake.astype(np.int64)),
    )


def _wake_ups(result: Result) -> Slots:
    starts, _, states = result.stretches()
    dormant = dormant_states(result.cell.power)[states]
    return starts[1:][dormant[:-1] & ~dormant[1:]]


class _Deliveries(NamedTuple):
    """The slots that deliver packets, in order."""

    packets: Index
    """Their places in the trace, in the order of delivery."""
    first: NDArray[np.intp]
    """Where each slot's packets begin in `packets`."""
    woke: Flags
    """Whether it is the first since a wake-up."""
    edges: Slots
    """Two for each slot: when its packets take over, and when their tail begins."""


def _deliveries(result: Result, wake_ups: Slots) -> _Deliveries:
    slot_ns, buffers = result.cell.slot_ns, (result.dl, result.ul)
    done = np.concatenate([each.time_ns + each.delay_ns for each in buffers]) // slot_ns
    order = np.argsort(done, kind="stable")
    first = np.flatnonzero(np.diff(done[order], prepend=-1))
    done = done[order[first]]
    ready = np.minimum.reduceat(np.concatenate([each.time_ns for each in buffers])[order], first) // slot_ns
    spell = np.searchsorted(wake_ups, done)
    woke = np.diff(spell, prepend=0) != 0
    ready[woke] = np.minimum(ready[woke], wake_ups[spell[woke] - 1])
    taking_over = np.append(result.start_slot, np.maximum(ready[1:], done[:-1]))
    return _Deliveries(result.packet_index[order], first, woke, np.column_stack([taking_over, done]).ravel())


def attribute(result: Result) -> Attribution:
    """This runs the policy on silence, and once more on the trace if `result` kept no timeline."""
    run = with_timeline(result)
    wake_ups, flows, quiet_energy = _wake_ups(run), [], result.energy

    def row(name: str, packets: int, size: int, woken: int, spent: float, *tail: float) -> FlowCost:
        power, share = spent / (result.duration_s * 1000), spent / (result.energy or 1)
        return FlowCost(name, int(packets), int(size), int(woken), spent, power, share, *tail)

    if len(run.packet_index):
        silence, (_, names) = _on_silence(run), flows_of(run.trace)
        quiet_energy = silence.energy
        totals = _by_flow(run, silence, _deliveries(run, wake_ups), result.energy - quiet_energy)
        used = np.flatnonzero(totals[:, 0])
        flows = [row(names[n], *each) for n, each in zip(used.tolist(), totals[used].tolist(), strict=True)]
    empty = len(wake_ups) - sum(each.wake_ups for each in flows)
    return Attribution(
        flows=sorted(flows, key=lambda each: -each.energy),
        no_traffic=row(NO_TRAFFIC, 0, 0, empty, quiet_energy, 0.0, 0.0),
    )


def _by_flow(run: Result, silence: Result, deliveries: _Deliveries, added_energy: float) -> Floats:
    """A row for each flow: its packets, bytes, wake-ups, energy, tail energy and seconds of tail."""
    (packets, first, woke, edges), (flow, names) = deliveries, flows_of(run.trace)
    spent, awake = map(np.subtract, _spent_between(run, edges), _spent_between(silence, edges))
    # Some energy has no stretch of its own, such as that of CSI reports. It follows the time awake.
    weights = awake.clip(0) if awake.max() > 0 else np.ones(len(awake))
    spent += (added_energy - spent.sum()) / weights.sum() * weights
    flow, sharing = flow[packets], np.diff(first, append=len(packets))

    def shared(of_slot: Floats) -> NDArray[np.number]:
        return np.bincount(flow, np.repeat(of_slot / sharing, sharing), len(names))

    tail_energy = shared(spent[1::2])
    return np.column_stack(
        [
            np.bincount(flow, minlength=len(names)),
            np.bincount(flow, run.trace.size_bytes[packets], len(names)),
            np.bincount(flow[first[woke]], minlength=len(names)),
            shared(spent[::2]) + tail_energy,
            tail_energy,
            shared(awake[1::2]) * run.cell.slot_ms / 1000,
        ]
    )
