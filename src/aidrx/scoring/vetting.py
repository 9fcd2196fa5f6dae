"""What rules a setting out as advice, though it may meet the target in the named cell."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from aidrx._text import percent
from aidrx.policies.reference import Fixed
from aidrx.scoring.evaluator import Evaluator
from aidrx.scoring.score import Point, saving
from aidrx.scoring.setup import Setup
from aidrx.scoring.target import tightest
from aidrx.scoring.transfers import TRANSFER_MB

P = TypeVar("P", bound=Point)
_ROUNDING = 1e-9


def at_load(load: float) -> str:
    return f"at {percent(load)} load" if load else "in an empty cell"


def vetted(point: P, evaluator: Evaluator, *, advised: bool = False) -> P:
    """With its hazard, its faults and its figures at the other load, if it is a fixed setting.

    The text of an `advised` setting has any further key that makes it safe, so it has no hazard.
    """
    setup, policy = evaluator.setup, point.policy
    if not isinstance(policy, Fixed):
        return point
    x55_saving = saving(*(float(evaluator.x55_energy(each).sum()) for each in (policy, setup.baseline)))
    point = replace(point, unsafe=None if advised else setup.hazard(policy), x55_saving=x55_saving)
    if not advised and setup.gnb.objection(policy, setup.cell):
        return point
    faults, figures = [*_faults(policy, setup)], None
    if x55_saving < -_ROUNDING and _seems_to_beat_baseline(point, evaluator):
        faults.append(f"uses {-x55_saving:,.1%} more power than the baseline on a Snapdragon X55")
    if other := evaluator.other:
        (there,), load = other.points([policy]), other.setup.cell.load
        limited = {each.target.five_qi for each in other.limits if each.link_misses}
        by_link = [miss for each in other.limits for miss in each.link_misses]
        figures = {
            "load": load,
            "mean_delay_ms": there.mean_delay_ms,
            "within_budget": there.within_budget,
            "slowdown": there.slowdown,
            "meets_target": there.meets_target and not by_link,
            "misses": list(there.misses),
            "missed_with_no_drx": by_link,
            "target": tightest(other.limits).to_dict(),
            "classes": [
                each.to_dict() | {"meets_target": not each.misses and each.five_qi not in limited}
                for each in there.classes
            ],
        }
        if there.misses and point.meets_target:
            faults.insert(0, f"misses the target {at_load(load)}, with {'; '.join(there.misses)}")
    return replace(point, faults=tuple(faults), other_load=figures)


def _seems_to_beat_baseline(point: Point, evaluator: Evaluator) -> bool:
    """Where the baseline cannot be kept, advice may have to use more power than it does."""
    setup = evaluator.setup
    baseline = vetted(evaluator.points([setup.baseline])[0], evaluator)
    keepable = baseline.sound and not setup.gnb.objection(setup.baseline, setup.cell)
    return keepable and point.mean_power < baseline.mean_power


def _faults(policy: Fixed, setup: Setup) -> Iterator[str]:
    if slow := setup.transfers.too_slow(policy):
        yield (
            f"makes a {TRANSFER_MB} MB {'upload' if slow.uplink else 'download'} that is already queued take "
            f"{setup.transfers.slowdown(policy, slow):,.1%} longer than the reference does {at_load(slow.cell.load)}"
        )
    yield from setup.floors.faults(policy)
