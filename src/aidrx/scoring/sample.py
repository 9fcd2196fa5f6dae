"""A capture cut into blocks of time, and if it is huge, cut down to a sample that stands for all of it.

Whatever learns from traffic or is tuned on it takes its sample from here, so that rivals see the same.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from aidrx.radio.cell import Cell
from aidrx.trace import NO_REPLY, Trace

BLOCKS = 24
# Replay costs about the same for a packet as for this much time, so work is counted in packets.
_NS_PER_PACKET = 50_000_000
MAX_WORK = 120_000
_WINDOWS = 48
# A silence is shortened by a multiple of this, which keeps the phase of most cycles.
_PHASE_NS = 1_280_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    trace: Trace
    edges_ns: NDArray[np.int64]
    """The end of each block."""
    idle_ms: NDArray[np.float64]
    """The silence that was cut out of each block. It costs what an idle UE does."""
    whole: bool
    """Whether `trace` is the capture itself."""

    @property
    def duration_ms(self) -> NDArray[np.float64]:
        return np.diff(self.edges_ns, prepend=self.trace.start_ns) / 1e6 + self.idle_ms


def per_block(time_ns: NDArray[np.int64], edges_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many of these rising times fall in each block."""
    return np.diff(np.searchsorted(time_ns, edges_ns[:-1]), prepend=0, append=len(time_ns))


def _extra_slots(trace: Trace, cell: Cell) -> NDArray[np.int32]:
    """The slots that each packet fills after its first, each of which costs as much as a packet."""
    per_slot = np.array([cell.dl_bytes_per_slot, cell.ul_bytes_per_slot], np.int32)
    return trace.size_bytes // per_slot[trace.uplink.view(np.uint8)]


def _gaps_ns(trace: Trace) -> NDArray[np.int64]:
    """Gap n comes before packet n, and the last before the end."""
    return np.diff(trace.time_ns, prepend=trace.start_ns, append=trace.end_ns)


def _connected_ns(gaps_ns: NDArray[np.int64], cell: Cell) -> NDArray[np.int64]:
    """Once the UE is released, a silence takes no work."""
    return np.minimum(gaps_ns, round(cell.rrc.release_after_s * 1e9)) if cell.rrc.release_after_s else gaps_ns


def work_of(trace: Trace, cell: Cell) -> float:
    connected_ns = int(_connected_ns(_gaps_ns(trace), cell).sum())
    return len(trace) + int(_extra_slots(trace, cell).sum()) + connected_ns / _NS_PER_PACKET


def stretch_of(trace: Trace, cell: Cell) -> Trace:
    """Its last unbroken stretch that needs no sampling: for settings that depend on the traffic's phase."""
    while len(trace) > 1 and (work := work_of(trace, cell)) > MAX_WORK:
        trace = trace.between(
            trace.end_ns - round(trace.duration_s * (0.9 * MAX_WORK / work) * 1e9), trace.end_ns
        )
    return trace


def sample_of(trace: Trace, cell: Cell, *, settled_ms: float = 5000, max_work: float = MAX_WORK) -> Sample:
    """All of `trace` if replaying it takes at most `max_work`.

    Otherwise, in a cell that releases no UE, each silence is cut back to `settled_ms`, by when every DRX timer has run
    out. If that is not enough, evenly spaced windows are kept, so that each packet and each connected second has the
    same chance to be. One night can outlast all other silences together, so the longest that are kept are then fitted
    to give a released UE its true share of the time.
    """
    if work_of(trace, cell) <= max_work:
        return Sample(trace=trace, edges_ns=_edges(trace), idle_ms=np.zeros(BLOCKS), whole=True)
    gaps = _gaps_ns(trace)
    long = np.flatnonzero((gaps > settled_ms * 1e6) & (not cell.rrc.release_after_s))
    cut = (gaps[long] - round(settled_ms * 1e6)) // _PHASE_NS * _PHASE_NS
    gaps[long] -= cut
    connected = _connected_ns(gaps, cell)
    kept = _windows(connected, _extra_slots(trace, cell), max_work)
    if (released := gaps - connected).any():
        kept = kept if released[kept].any() else np.union1d(kept, [released.argmax()])
        share = connected[kept].sum() / connected.sum()
        gaps[kept] = connected[kept] + _adding_up_to(released[kept], round(share * released.sum()))
    packets = kept[kept < len(trace)]
    clock = np.cumsum(gaps[kept])
    causes = np.searchsorted(packets, trace.answers[packets])
    columns = trace.columns(packets)
    columns["time_ns"] = clock[: len(packets)]
    sampled = replace(
        trace,
        **columns,
        answers=np.where(packets[causes] == trace.answers[packets], causes, NO_REPLY).astype(np.int32),
        start_ns=0,
        end_ns=int(clock[-1]),
    )
    edges, chosen = _edges(sampled), np.isin(long, kept)
    blocks = np.searchsorted(edges, clock[np.searchsorted(kept, long[chosen])])
    idle_ms = np.bincount(blocks, cut[chosen] / 1e6, BLOCKS).astype(np.float64)
    return Sample(trace=sampled, edges_ns=edges, idle_ms=idle_ms, whole=False)


def _adding_up_to(spans: NDArray[np.int64], total: int) -> NDArray[np.int64]:
    """The longest span takes what is lacking, or the longest are all cut back to one length."""
    if (lacking := total - int(spans.sum())) >= 0:
        return np.where(np.arange(len(spans)) == spans.argmax(), spans + lacking, spans)
    rising = np.sort(spans)
    levels = (total - (np.cumsum(rising) - rising)) // np.arange(len(spans), 0, -1)
    return np.asarray(np.minimum(spans, levels.max()))


def _edges(trace: Trace) -> NDArray[np.int64]:
    span = max(trace.end_ns - trace.start_ns, BLOCKS)
    return trace.start_ns + np.arange(1, BLOCKS + 1, dtype=np.int64) * span // BLOCKS


def _windows(gaps: NDArray[np.int64], extra_slots: NDArray[np.int32], max_work: float) -> NDArray[np.intp]:
    """The gaps to keep. A window opens and closes at the longest gap nearby, so that it splits few bursts."""
    work = gaps / _NS_PER_PACKET + 1
    work[:-1] += extra_slots
    np.cumsum(work, out=work)
    total, width = work[-1], max_work / _WINDOWS
    if total <= width * _WINDOWS:
        return np.arange(len(gaps))

    def boundary(near: float) -> int:
        first, last = np.searchsorted(work, [near - width / 4, near + width / 4])
        first = min(first, len(gaps) - 1)
        return int(first + np.argmax(gaps[first : last + 1]))

    # Each lies somewhere in its own part of the capture: even steps could alias with an hourly report.
    places = np.arange(_WINDOWS) + np.random.default_rng(0).random(_WINDOWS) * (1 - width * _WINDOWS / total)
    starts = places * total / _WINDOWS
    bounds = ((boundary(at), boundary(at + width)) for at in starts)
    return np.unique(np.concatenate([np.arange(first, max(end, first + 1)) for first, end in bounds]))
