"""The classes of service of a result, as its JSON has them."""

from collections.abc import Sequence
from typing import Any

from aidrx.scoring.score import Point
from aidrx.scoring.setup import Setup
from aidrx.scoring.target import Limits


def classes_to_dict(
    setup: Setup, limits: Sequence[Limits], baseline: Point, recommended: Point | None
) -> list[dict[str, Any]]:
    """Each with its target, and its figures under the baseline and under the advice. The strictest is first."""
    return [
        {
            "five_qi": service.target.five_qi,
            "members": list(service.members),
            "packets": baseline.classes[n].packets,
            "reference": service.reference.describe(),
            "target": limits[n].to_dict(),
            "baseline": baseline.classes[n].to_dict(),
            "recommended": recommended and recommended.classes[n].to_dict(),
        }
        for n, service in enumerate(setup.classes)
    ]
