"""Finding the flows that send on a timer, as keep-alives and polls do. Every threshold here is an assumption."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aidrx.causes import Times
from aidrx.engine.attribution import flows_of
from aidrx.trace import Trace

Places = NDArray[np.intp]

# A beat ends in a pause. Longer pauses are tried in turn, for beats that have a late answer or a late close.
_PAUSES_NS = 500_000_000, 2 * 10**9, 8 * 10**9, 32 * 10**9
_LEAST_BEATS, _MOST_MISSED, _REGULAR_SHARE, _ALIKE_SHARE = 4, 3, 0.8, 0.7
# A gap may be off by this share of the period. A few gaps could fit by chance, so they are allowed less.
_JITTER, _JITTER_PER_GAP = 0.2, 0.015
_OPENINGS_TRIED, _FLOWS_TRIED = 3, 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class Beats:
    """The bursts that one flow sends on a timer."""

    flow: str
    period_ns: int
    start_ns: Times
    packets: Places
    """The places in the trace of all their packets."""
    beat: Places
    """Which beat each of those belongs to."""


def find_beats(trace: Trace) -> list[Beats]:
    """At most one timer for each flow. Of very many flows, those with the most bursts are tried."""
    flow, names = flows_of(trace)
    order = np.argsort(flow, kind="stable")
    flow, time_ns = flow[order], trace.time_ns[order]
    bursts = np.flatnonzero((np.diff(flow, prepend=-1) != 0) | (np.diff(time_ns, prepend=0) >= _PAUSES_NS[0]))
    counts = np.bincount(flow[bursts], minlength=len(names))
    edges, firsts = np.append(bursts, len(order)), np.cumsum(counts) - counts
    found = []
    for each in np.argsort(-counts, kind="stable")[: min(np.sum(counts >= _LEAST_BEATS), _FLOWS_TRIED)]:
        own = edges[firsts[each] : firsts[each] + counts[each] + 1]
        for first, end in _groupings(trace, order, own):
            if period_ns := _period_ns(time_ns[first], time_ns[end - 1]):
                beat = np.repeat(np.arange(len(first)), end - first)
                packets = order[np.arange(len(beat)) + (end - np.cumsum(end - first))[beat]]
                found.append(
                    Beats(
                        flow=names[each],
                        period_ns=period_ns,
                        start_ns=time_ns[first],
                        packets=packets,
                        beat=beat,
                    )
                )
                break
    return found


def _groupings(trace: Trace, order: Places, edges: Places) -> Iterator[tuple[Places, Places]]:
    """Ways to group a flow's bursts into beats: where each beat begins in `order`, and where it ends.

    An app may send other traffic between its beats, so the bursts that open with the same packet are tried too.
    """
    pause_ns = trace.time_ns[order[edges[1:-1]]] - trace.time_ns[order[edges[1:-1] - 1]]
    joined: list[Places] = []
    for least_ns in _PAUSES_NS:
        kept = np.flatnonzero(np.r_[True, pause_ns >= least_ns, True])
        if len(kept) <= _LEAST_BEATS or (joined and len(kept) == len(joined[-1])):
            continue
        # Bursts that are near each other by chance would give beats of many shapes.
        if np.bincount(np.diff(kept)).max() >= _ALIKE_SHARE * (len(kept) - 1):
            joined.append(edges[kept])
    yield from ((each[:-1], each[1:]) for each in joined)
    for each in joined:
        openers = order[each[:-1]]
        opening = np.where(trace.uplink[openers], 1, -1) * trace.size_bytes[openers]
        kinds, counts = np.unique(opening, return_counts=True)
        for kind in kinds[np.argsort(-counts, kind="stable")[:_OPENINGS_TRIED]]:
            yield each[:-1][opening == kind], each[1:][opening == kind]


def _period_ns(start_ns: Times, end_ns: Times) -> int | None:
    """The period of those bursts, if they are short and nearly every gap is a small multiple of one."""
    if len(start_ns) < _LEAST_BEATS:
        return None
    gaps_ns = np.diff(start_ns)
    usual_ns = np.sort(gaps_ns)[(len(gaps_ns) - 1) // 2]
    # Missed beats pull the median up, so the period is taken from the gaps that are near it.
    usual_ns = gaps_ns[abs(gaps_ns / usual_ns - 1) < 0.5].mean()
    periods = np.rint(gaps_ns / usual_ns).clip(1, _MOST_MISSED + 1)
    regular = abs(gaps_ns / usual_ns - periods) <= min(_JITTER, _JITTER_PER_GAP * len(gaps_ns))
    if regular.mean() < _REGULAR_SHARE or np.median(end_ns - start_ns) > usual_ns / 2:
        return None
    return round(int(gaps_ns[regular].sum()) / float(periods[regular].sum()))
