"""One device's packets by conversation, as the kernels that look for causes take them.

Sizes count from the trace's smallest, so that no label depends on how much overhead a capture adds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx._records import records
from aidrx.readers.packets import BARE_ACK, NUMBERED, Packets

MS = 10**6
# Assumptions. No round trip over a radio and the internet is quicker than FAR_NS. A packet of FULL_BYTES is as
# large as the path allows, so its sender has more to send: QUIC's least limit is 1,200 (RFC 9000 14).
FAR_NS = 5 * MS
FULL_BYTES = 1200
_BARE_EXTRA_BYTES = 12  # TCP's timestamp option, or Ethernet's padding
_ROWS_PER_CALL = 2**21

# The bits of `Rows.marks`.
MEDIA = 1  # it keeps its sender's clock, and asks for nothing
TIMED = 2  # a timer sent it, but it may be answered
REQUEST = 4
CLOCKED = 8  # as `Trace.clocked`
ACROSS = 16  # its cause is in another conversation


class Rows(NamedTuple):
    """In time order. The first seven are columns of `Packets`."""

    time_ns: NDArray[np.int64]
    size_bytes: NDArray[np.int32]
    kind: NDArray[np.uint8]
    flow: NDArray[np.int32]
    sequence_end: NDArray[np.uint32]
    acknowledged: NDArray[np.uint32]
    data_bytes: NDArray[np.uint16]
    uplink: NDArray[np.bool_]
    of_flow: NDArray[np.int32]
    """The conversation of each flow: a TCP connection, or else all that passes to and from one peer."""
    bare_bytes: int
    """A packet up to this size carries no data."""
    local: NDArray[np.bool_]
    marks: NDArray[np.uint8]
    following: NDArray[np.int32]
    """Room to list a conversation's packets of one direction: the row of the next, or 0."""

    @classmethod
    def of(cls, packets: Packets, uplink: NDArray[np.bool_], of_flow: NDArray[np.int32]) -> "Rows":
        return cls(
            **{name: getattr(packets, name) for name in cls._fields[:7]},
            uplink=uplink,
            of_flow=of_flow,
            bare_bytes=int(packets.size_bytes.min()) + _BARE_EXTRA_BYTES,
            local=np.zeros(len(packets), np.bool_),
            marks=np.zeros(len(packets), np.uint8),
            following=np.empty(len(packets), np.int32),
        )

    @property
    def smallest_bytes(self) -> int:
        return self.bare_bytes - _BARE_EXTRA_BYTES

    def run(self, step: Callable[..., None], layout: type, *more: object) -> NDArray[Any]:
        """Run a kernel over all packets, a slice at a time, and return its record of each conversation."""
        states, count = records(layout, int(self.of_flow.max()) + 1), len(self.time_ns)
        for first in range(0, count, _ROWS_PER_CALL):
            step(first, min(first + _ROWS_PER_CALL, count), self, states, *more)
        return states


@inline
def at(row: int) -> np.uint64:
    """An index that compiled code need not check for a sign."""
    return np.uint64(row)


@inline
def conversation(rows: Rows, row: int) -> np.uint64:
    return at(rows.of_flow[at(rows.flow[at(row)])])


@inline
def is_bare(rows: Rows, row: int) -> bool:
    """By TCP's header, or else by its size."""
    kind = rows.kind[at(row)]
    return bool(kind & BARE_ACK if kind & NUMBERED else rows.size_bytes[at(row)] <= rows.bare_bytes)
