"""The power model as compiled code reads it: what the planner and the bound price their schedules with."""

from aidrx._jit import inline
from aidrx._records import record
from aidrx.radio.cell import Cell
from aidrx.radio.power import DEEP_TRANSITION_MS, LIGHT_TRANSITION_MS, State


class Costs:
    slot_ms: float
    deep: float
    light: float
    micro: float
    deep_entry: float
    light_entry: float
    deep_after_ms: float
    light_after_ms: float
    wake: float
    """The energy of listening for one slot."""


def costs_of(cell: Cell) -> Costs:
    power, entry = cell.power.by_state, cell.power.by_entry
    return record(
        Costs,
        slot_ms=cell.slot_ms,
        deep=power[State.DEEP_SLEEP],
        light=power[State.LIGHT_SLEEP],
        micro=power[State.MICRO_SLEEP],
        deep_entry=entry[State.DEEP_SLEEP],
        light_entry=entry[State.LIGHT_SLEEP],
        deep_after_ms=DEEP_TRANSITION_MS,
        light_after_ms=LIGHT_TRANSITION_MS,
        wake=power[State.PDCCH_ONLY] * cell.slot_ms,
    )


@inline
def sleep_energy(costs: Costs, gap_ms: float, entries: float) -> float:
    """Of sleeping that long in the deepest sleep that fits (TR 38.840 Table 19), going down that many times."""
    energy = costs.micro * gap_ms if gap_ms > 0 else 0.0
    light, deep = (
        costs.light * gap_ms + costs.light_entry * entries,
        costs.deep * gap_ms + costs.deep_entry * entries,
    )
    energy = light if gap_ms > costs.light_after_ms * entries else energy
    return deep if gap_ms > costs.deep_after_ms * entries else energy


@inline
def gap_energy(costs: Costs, gap_ms: float) -> float:
    """The energy of one gap between awake slots.

    >>> float(gap_energy(costs_of(Cell()), 152))  # 152 x 1 asleep, and 450 to go down and up
    602.0
    """
    return sleep_energy(costs, gap_ms, 1.0)
