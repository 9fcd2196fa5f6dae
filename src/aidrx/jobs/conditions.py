"""The keywords that every job takes, and the set-up that they make."""

from dataclasses import replace
from typing import TypedDict, Unpack

from aidrx._checks import check_range
from aidrx.policies.baseline import Fixed, reference_baseline
from aidrx.radio.cell_file import CellLike, load_cell
from aidrx.radio.qos import Target
from aidrx.tuning.scoring import Setup


class Conditions(TypedDict, total=False):
    cell: CellLike
    """A preset's name, a file or a `Cell`. By default `fr1`."""
    speed_kmh: float | None
    five_qi: int | None
    """By default 9."""
    target: Target | None
    """For setting parts of the target directly."""
    baseline: Fixed | None
    """The settings in use today. By default 3GPP's reference for the delay budget."""
    seed: int


def setup_for(**conditions: Unpack[Conditions]) -> Setup:
    if unknown := conditions.keys() - Conditions.__annotations__.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}")
    target = conditions.get("target") or Target()
    if (five_qi := conditions.get("five_qi")) is not None:
        target = replace(target, five_qi=five_qi)
    seed = conditions.get("seed", 0)
    check_range("seed", seed, 0, 2**53, whole=True)
    cell = load_cell(conditions.get("cell", "fr1"), speed_kmh=conditions.get("speed_kmh"))
    baseline = conditions.get("baseline") or reference_baseline(target.radio_budget_ms)
    return Setup(cell=cell, target=target, baseline=replace(baseline, name="baseline"), seed=int(seed))
