"""What the round trips of exchanges must cost in closed-loop replay, for the bound on power.

A packet comes no sooner than its lag after its cause is delivered. So the downlink packets of a chain of causes are
received in different slots, with a least gap between each two and an uplink block in each gap. Nothing here assumes
that a packet comes that soon: only the limit on the time of exchanges, which is given a price, keeps a chain short.

A chain that begins with a packet that has no cause gets a zone: a stretch of time that no other chain's overlaps.
The relaxed problem charges only the idle rate within zones. The chain adds what its gaps cost above that rate or,
if it is not over when its zone ends, the price of being so late. So no energy is counted twice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel
from aidrx.causes import NO_REPLY, Index
from aidrx.radio.cell import Cell
from aidrx.scoring.grants import disjoint, grant_windows
from aidrx.scoring.relaxation import Floats, Ints, Sleep, idle_rate
from aidrx.trace import Trace

_PRICES = np.geomspace(1e-3, 1e3, 41)  # per slot of an exchange's weighted time, in listening slots' energy


class Chains(NamedTuple):
    """The longest chain of each exchange, where that begins at a fixed time. Times are in slots."""

    starts: Ints
    """The first slot in which the first packet may be granted. They are in rising order."""
    ends: Ints
    """The first in which the last packet may be received."""
    weights: Floats
    chain: Ints
    """For each gap that ends with a reception: the chain that it is in."""
    least: Ints
    free: Ints
    """Its least length, and the most that need not make the exchange late."""
    spare: float
    """The weighted time that all exchanges together may take beyond their least."""


class Zones(NamedTuple):
    """Both ends are inclusive."""

    starts: Ints
    ends: Ints
    energy: float
    """What their chains add to the bound."""


NO_ZONES = Zones(np.empty(0, np.int64), np.empty(0, np.int64), 0.0)


def chains_of(trace: Trace, cell: Cell, exchange_time_ms: float) -> Chains:
    lanes, exchanges, (dl, ul) = trace.lanes, trace.exchanges, trace.links
    # From the slot that carries a packet's cause to the first that can carry the packet.
    steps = np.zeros(len(trace), np.int64)
    steps[lanes.dl_index] = -(-dl.after_ns // cell.slot_ns) + 1 + cell.lead_slots
    steps[lanes.ul_index] = -(-ul.after_ns // cell.slot_ns) + 1
    gaps, roots, spans = np.zeros(len(trace), np.int64), *np.zeros((2, len(exchanges)), np.int64)
    first_gaps = np.zeros(len(exchanges), np.int64)
    _longest(trace.answers, trace.uplink, exchanges.of_packet, steps, gaps, roots, spans, first_gaps)
    spare = float(np.dot(exchanges.weights, exchange_time_ms * cell.slots_per_ms - spans - 1))

    kept = np.flatnonzero(np.isin(roots, lanes.ul_index[lanes.ul_answers == NO_REPLY]))
    kept = kept[np.argsort(roots[kept])]
    ready = -(-trace.time_ns[roots[kept]] // cell.slot_ns)
    earliest, latest = grant_windows(cell, ready)
    number = np.full(len(exchanges), NO_REPLY)
    number[kept] = np.arange(len(kept))
    later = np.flatnonzero(gaps)
    later = later[number[exchanges.of_packet[later]] != NO_REPLY]
    answered = ready + first_gaps[kept]
    return Chains(
        starts=earliest,
        ends=ready + spans[kept],
        weights=exchanges.weights[kept],
        chain=np.concatenate([number[kept], number[exchanges.of_packet[later]]]),
        least=np.concatenate([np.maximum(answered - latest, 0), gaps[later]]),
        free=np.concatenate([answered - earliest, gaps[later]]),
        spare=spare,
    )


@kernel
def _longest(
    answers: Index,
    uplink: NDArray[np.bool_],
    of_packet: Index,
    steps: Ints,
    gaps: Ints,
    roots: Ints,
    spans: Ints,
    first_gaps: Ints,
) -> None:
    """Find each exchange's longest chain: its first packet, its span, and the gap before each of its receptions.

    The first gap is counted from the first packet. `steps` become times since then.
    """
    for packet in range(len(answers)):
        exchange, cause = of_packet[packet], answers[packet]
        if exchange == NO_REPLY or cause == NO_REPLY or of_packet[cause] != exchange:
            steps[packet] = 0
            continue
        steps[packet] += steps[cause]
        if not uplink[packet] and steps[packet] > spans[exchange]:
            spans[exchange], roots[exchange] = steps[packet], packet
    for exchange in range(len(roots)):
        packet = roots[exchange]
        while steps[answers[packet]]:
            earlier = answers[answers[packet]]
            gaps[packet], packet = steps[packet] - steps[earlier], earlier
        roots[exchange], first_gaps[exchange] = answers[packet], steps[packet]


def zones_of(
    chains: Chains,
    sleeps: Sequence[Sleep],
    listening: float,
    sending: float,
    receiving: float,
    dearest: float,
) -> Zones:
    """Those of the price that adds most. `sending` and `receiving` are what a block costs above listening.

    No gap is charged more than `dearest`.
    """
    idle, count = idle_rate(sleeps, listening), len(chains.starts)
    # However a gap is split into sleeps, it costs no less than the lowest of these lines. Each is above the idle rate.
    lines = [(0.0, listening - idle)]
    lines += [(each.entry + listening - each.per_slot, each.per_slot - idle) for each in sleeps]
    ends = (chains.least, chains.free)
    on_time = np.min([base + slope * length for base, slope in lines for length in ends], axis=0).clip(
        max=dearest
    )
    costless = min((base / -slope for base, slope in lines if slope < 0), default=np.inf)
    # The relaxed problem may have charged for a chain's first reception.
    receptions = np.bincount(chains.chain, minlength=count) - 1
    blocks = sending + receptions * (sending + receiving)

    def at_price(price: float) -> Zones:
        prices = price * chains.weights
        gaps = np.minimum(on_time, prices[chains.chain] * (costless - chains.free)).clip(0)
        energy = np.bincount(chains.chain, gaps, count) + blocks
        ends = chains.ends + np.ceil(energy / prices).astype(np.int64)
        kept = disjoint(chains.starts, ends)
        return Zones(chains.starts[kept], ends[kept], float(energy[kept].sum() - price * chains.spare))

    priced = map(at_price, _PRICES * listening) if count and listening else ()
    return max([NO_ZONES, *priced], key=lambda zones: zones.energy)
