"""Placing labels beside points so that they cover neither each other nor a point."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

_CHARACTER_PX, _LINE_PX, _DOT_PX = 6.6, 13, 7
_WIDTHS_PX = (300, 640, 960)  # a phone, a file and a desktop: one placing must serve all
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
    taken = {
        width: [box(point, width, on_point, 2 * _DOT_PX, 2 * _DOT_PX) for point in points]
        for width in _WIDTHS_PX
    }
    places = []
    for text, point in zip(texts, points, strict=True):
        boxes = {
            (place, width): box(point, width, place, len(text) * _CHARACTER_PX, _LINE_PX)
            for place, width in product(_PLACES, _WIDTHS_PX)
        }
        costs = dict.fromkeys(_PLACES, 0.0)
        for (place, width), each in boxes.items():
            outside = _shared(each, each) - _shared(each, (0, 0, width, height_px))
            costs[place] += outside + sum(_shared(each, other) for other in taken[width])
        places.append(min(_PLACES, key=lambda place: round(costs[place])))
        for width in _WIDTHS_PX:
            taken[width].append(boxes[places[-1], width])
    return places


def _shared(a: _Box, b: _Box) -> float:
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
