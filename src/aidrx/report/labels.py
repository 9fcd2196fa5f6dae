"""Placing labels beside points so that they cover neither each other nor a point."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

_CHARACTER_PX, _LINE_PX, _DOT_PX = 6.6, 13, 7
_WIDTHS_PX = (300, 640, 960)  # a phone, a file and a desktop: one placing must serve all
_MISLEADING = 400  # a label nearer to another point than to its own is as bad as this many pixels covered
_Box = tuple[float, float, float, float]


class Place(NamedTuple):
    align: str
    dx: int
    dy: int


_PLACES = [Place("left", 10, 0), Place("right", -10, 0), Place("center", 0, -14), Place("center", 0, 15)] + [
    Place(align, dx, dy) for dy, (align, dx) in product((-13, 13, -26, 26), (("left", 7), ("right", -7)))
]


def place_labels(texts: Sequence[str], points: Sequence[tuple[float, float]], height_px: int) -> list[Place]:
    """`points` run from 0 to 1 across the chart and up it. Earlier labels get the better places.

    >>> places = place_labels(["first", "same point", "at the edge"], [(0.5, 0.5), (0.5, 0.5), (1, 0.9)], 300)
    >>> [place.align for place in places]
    ['left', 'right', 'right']
    """

    def box(
        point: tuple[float, float], width_px: int, place: Place, length_px: float, tall_px: float
    ) -> _Box:
        left = (
            point[0] * width_px + place.dx - length_px * {"left": 0, "center": 0.5, "right": 1}[place.align]
        )
        top = (1 - point[1]) * height_px + place.dy - tall_px / 2
        return left, top, left + length_px, top + tall_px

    on_point = Place("center", 0, 0)
    dots = {
        width: [box(point, width, on_point, 2 * _DOT_PX, 2 * _DOT_PX) for point in points]
        for width in _WIDTHS_PX
    }
    places: dict[int, Place] = {}

    def label(index: int, place: Place, width: int) -> _Box:
        return box(points[index], width, place, len(texts[index]) * _CHARACTER_PX, _LINE_PX)

    def cost(index: int, place: Place) -> int:
        total = 0.0
        for width in _WIDTHS_PX:
            own = label(index, place, width)
            others = [label(other, at, width) for other, at in places.items() if other != index]
            total += _shared(own, own) - _shared(own, (0, 0, width, height_px))
            total += sum(_shared(own, other) for other in (*dots[width], *others))
            anchor = box(points[index], width, place, 0, 0)[:2]
            distances = [math.dist(anchor, (dot[0] + _DOT_PX, dot[1] + _DOT_PX)) for dot in dots[width]]
            total += _MISLEADING * (min(distances) < distances[index] - 1)
        return round(total)

    best: tuple[float, list[Place]] = math.inf, []
    for first in range(len(texts)):  # in a crowd, it matters which label chooses first
        places.clear()
        for index in [first, *range(len(texts))] * 2:
            places[index] = min(_PLACES, key=partial(cost, index))
        if (total := sum(cost(*each) for each in places.items())) < best[0]:
            best = total, [places[index] for index in range(len(texts))]
        if not total:
            break
    return best[1]


def _shared(a: _Box, b: _Box) -> float:
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
