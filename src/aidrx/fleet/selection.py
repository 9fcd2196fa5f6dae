"""Choosing a few of many candidates, where each device takes the chosen one that it gains most from.

This is the p-median problem of facility location. Swaps improve a greedy choice, and then branch and bound finds
the best. Its bound is that candidates together never add more than the sum of what each adds alone.
"""

import numpy as np
from numpy.typing import NDArray

Gains = NDArray[np.float64]

# The search stops here with the best so far. It is counted in steps, not seconds, so that results repeat.
MAX_BRANCHES = 5000
_ROUNDING = 1e-9


def select(gains: Gains, count: int, max_branches: int = MAX_BRANCHES) -> list[int]:
    """At most `count` columns with the greatest sum of each row's best gain. None of them is needless.

    A row is a device, and no gain is negative. Here the best single candidate is not one of the best two:

    >>> gains = np.array([[3.0, 5, 0], [3, 0, 5]])
    >>> select(gains, 1), select(gains, 2), select(gains, 3)
    ([0], [1, 2], [1, 2])
    """
    if not gains.any():
        return []
    gains = gains / gains.max()
    chosen = _branched(gains, count, _swapped(gains, count), max_branches)
    for column in list(chosen):
        others = [each for each in chosen if each != column]
        if _served(gains, others).sum() >= _served(gains, chosen).sum() - _ROUNDING:
            chosen = others
    return sorted(chosen)


def _served(gains: Gains, chosen: list[int]) -> Gains:
    return np.asarray(gains[:, chosen].max(axis=1, initial=0))


def _added(gains: Gains, served: Gains) -> Gains:
    return np.asarray(np.maximum(gains - served[:, None], 0).sum(axis=0))


def _swapped(gains: Gains, count: int) -> list[int]:
    """Fill each place with the best candidate, given the others, until no place changes."""
    chosen, best, unchanged = list[int](), 0.0, 0
    while unchanged < count:
        others = chosen[1:] if len(chosen) == count else chosen
        served = _served(gains, others)
        added = _added(gains, served)
        chosen, total = [*others, int(added.argmax())], served.sum() + added.max()
        best, unchanged = total, 0 if total > best + _ROUNDING else unchanged + 1
    return list(dict.fromkeys(chosen))


def _branched(gains: Gains, count: int, best: list[int], branches: int) -> list[int]:
    bar = _served(gains, best).sum() + _ROUNDING

    def extend(chosen: list[int], served: Gains, columns: NDArray[np.intp]) -> None:
        nonlocal best, bar, branches
        branches -= 1
        total, places = served.sum(), count - len(chosen)
        if total > bar:
            best, bar = chosen, total + _ROUNDING
        if not places or np.maximum(served, _served(gains, columns.tolist())).sum() <= bar:
            return
        added = _added(gains[:, columns], served)
        order = np.argsort(-added, kind="stable")[: np.count_nonzero(added)]
        for rank, column in enumerate(columns[order].tolist()):
            if branches <= 0 or total + added[order[rank : rank + places]].sum() <= bar:
                return
            extend([*chosen, column], np.maximum(served, gains[:, column]), columns[order[rank + 1 :]])

    extend([], np.zeros(len(gains)), np.arange(gains.shape[1]))
    return best
