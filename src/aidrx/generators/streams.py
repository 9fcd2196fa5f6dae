"""What traffic models are built from: arrival times, bursts of packets, and their merging into a trace."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from aidrx.errors import InputError
from aidrx.trace import NO_REPLY, Origin, Trace

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_PACKETS = 100_000_000
"""In any one stream. It keeps a slip of the finger from filling the memory."""


@dataclass(frozen=True, kw_only=True)
class Stream:
    """Packets of one flow, in any order. Fields other than the times may be scalars."""

    flow: str
    time_s: Floats
    size_bytes: ArrayLike
    uplink: ArrayLike = False
    answers: Ints | None = None
    """Position in this stream of each packet's cause, or NO_REPLY."""
    waits_for: Ints | None = None
    """The same for a cause that is in the stream before this one."""
    clocked: ArrayLike = False
    """As `Trace.clocked`: the segments that an ACK let out."""


def bounded(count: float, packets_each: float = 1) -> int:
    """`count` rounded up, unless so many things of about `packets_each` packets are more than can be made."""
    if count * packets_each > MAX_PACKETS:
        raise InputError(
            f"that would be some {count * packets_each:,.0f} packets or more; the limit is {MAX_PACKETS:,}. "
            "Shorten duration_s or lower the rate"
        )
    return math.ceil(count)


def poisson_times(rng: Generator, duration_s: float, rate_per_s: float) -> Floats:
    """A Poisson count of points, placed uniformly: scaled sums of exponentials are those, already sorted."""
    bounded(rate_per_s * duration_s)
    times = rng.standard_exponential(rng.poisson(rate_per_s * duration_s) + 1)
    np.cumsum(times, out=times)
    times *= duration_s / times[-1]
    return times[:-1]


def periodic_times(rng: Generator, duration_s: float, period_s: float) -> Floats:
    """Ticks at a random phase, since no sender's clock is aligned with the DRX grid."""
    return (np.arange(bounded(duration_s / period_s)) + rng.random()) * period_s


def scatter(rng: Generator, sigma: float, count: int) -> Floats:
    """Log-normal factors whose mean is 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, count)


def members(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes, each member's group and its rank within it.

    >>> members(np.array([2, 0, 3]))
    (array([0, 0, 2, 2, 2]), array([0, 1, 0, 1, 2]))
    """
    total = bounded(int(counts.sum()))
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(total) - (np.cumsum(counts) - counts)[group]


def split(sizes: Ints, packet_bytes: int) -> tuple[Ints, Ints, Ints]:
    """Cut each of `sizes` into full packets and a remainder: each packet's group, rank and size."""
    group, rank = members(-(-sizes // packet_bytes))
    return group, rank, np.minimum(sizes[group] - rank * packet_bytes, packet_bytes)


def _moved(causes: Ints | None, start: int) -> ArrayLike:
    """Positions in a stream that begins at `start`, as positions among all streams."""
    return NO_REPLY if causes is None else np.where(causes < 0, NO_REPLY, causes + start)


def merged(streams: Sequence[Stream], duration_s: float, origin: Origin) -> Trace:
    """The packets of all streams that fall within `duration_s`, in time order."""
    lengths = [len(stream.time_s) for stream in streams]
    names = tuple(dict.fromkeys(stream.flow for stream in streams))
    end_ns = round(duration_s * 1e9)
    seconds = np.concatenate([stream.time_s for stream in streams])
    time_ns = np.multiply(np.minimum(seconds, duration_s + 1, out=seconds), 1e9, out=seconds).astype(np.int64)
    order = np.argsort(time_ns, kind="stable") if (time_ns[1:] < time_ns[:-1]).any() else None
    time_ns = time_ns if order is None else time_ns[order]
    kept = int(np.searchsorted(time_ns, end_ns))

    def column(values: Sequence[ArrayLike], dtype: type) -> NDArray[np.generic]:
        parts = [np.broadcast_to(value, length) for value, length in zip(values, lengths, strict=True)]
        whole: NDArray[np.generic] = np.concatenate(parts, dtype=dtype, casting="unsafe")
        return whole[:kept] if order is None else whole[order[:kept]]

    starts = np.cumsum([0, *lengths])
    parents = [
        np.maximum(_moved(stream.answers, starts[n]), _moved(stream.waits_for, starts[n - 1]))
        for n, stream in enumerate(streams)
    ]
    answers = np.asarray(column(parents, np.int32), np.int32)
    if order is not None:
        position = np.full(
            len(order) + 1, NO_REPLY, np.int32
        )  # the spare last entry is where NO_REPLY points
        position[order] = np.arange(len(order), dtype=np.int32)
        answers = position[answers]
    clocked = np.asarray(column([stream.clocked for stream in streams], np.bool_), np.bool_)
    return Trace(
        time_ns=time_ns[:kept],
        size_bytes=np.asarray(column([stream.size_bytes for stream in streams], np.int32), np.int32),
        uplink=np.asarray(column([stream.uplink for stream in streams], np.bool_), np.bool_),
        answers=answers,
        local=np.zeros(kept, np.bool_),
        flow=np.asarray(column([names.index(stream.flow) for stream in streams], np.int32), np.int32),
        flow_names=names,
        clocked=clocked if clocked.any() else None,
        end_ns=end_ns,
        origin=replace(origin, records=kept),
    )
