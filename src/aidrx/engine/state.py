"""Everything that the engine remembers about one UE."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx.engine.contract import Plan, Seen
from aidrx.radio.power import MAX_STATES

# Room for what HARQ has in flight: a turnaround and a TDD pattern's worth of slots.
RING = 256
Ring = Annotated[NDArray[np.int64], RING]
ByState = Annotated[NDArray[np.int64], MAX_STATES]


class Buffer(NamedTuple):
    """One direction's packets in the order of sending. Packet n is at `n & Ue.mask`."""

    time_ns: NDArray[np.int64]
    size_bytes: NDArray[np.int32]
    delay_ns: NDArray[np.int64]
    """0 until the packet is delivered."""


class Replay(NamedTuple):
    """A trace's uplink packets, which enter the uplink buffer once they exist. Live traffic has none."""

    time_ns: NDArray[np.int64]
    size_bytes: NDArray[np.int32]
    answers: NDArray[np.int32]
    first_reply: NDArray[np.int32]
    next_reply: NDArray[np.int32]
    order: NDArray[np.int32]
    """Filled by the run: which of them stands at each place of the buffer."""


class Arrays(NamedTuple):
    dl: Buffer
    ul: Buffer
    replay: Replay
    timeline: NDArray[np.int64]
    """Room for changes of state, each `slot * MAX_STATES + state`. Empty if none is to be kept."""


class Slots:
    """A queue of coming slots, in rising order."""

    head: int
    tail: int
    slot: Ring


class Lane:
    """How far one direction's buffer has been sent."""

    known: int
    """Packets put in the buffer. Some may not have arrived yet."""
    head: int
    """The first packet with bytes that were never sent."""
    head_sent: int
    delivered: int
    delay_ns: int
    observed: int
    """Packets shown to the policy."""
    fails_in: int
    """A slot whose new block fails, by the word of a live caller; else -1."""
    failures: int
    """Blocks that failed. Block n is at `n % RING` in the arrays below."""
    regranted: int
    recovered: int
    failed_first: Ring
    failed_last: Ring
    """The first and last packet with bytes in the block."""
    failed_due: Ring
    failed_timer: Ring
    """When its retransmission timer starts."""


class Meter:
    """Time by state, up to `awake_until`. A sleep is counted when it ends, as only then is its depth known."""

    awake_until: int
    tracked_at: int
    listened_until: int
    longest_sleep: int
    logged: int
    logged_state: int
    slots: ByState
    entries: ByState
    """Counted for the sleeps only."""


class Rrc:
    state: int
    last_data: int
    connected_at: int
    was_awake: bool
    """The window of the last plan has begun."""


class Ue:
    """Slots are counted from SFN 0, and never wrap."""

    now: int
    end: int
    """The run is over from this slot on, once `total` packets are delivered."""
    total: int
    mask: int
    """-1, or for live traffic the length of the ring buffers (a power of two) less 1."""
    key: int
    """Seeds errors and beam events."""
    decided_at: int
    must_decide: bool
    listening_since: int
    replayed: int
    request_at: int
    request_pending: bool
    grant_due: int
    granted: bool
    misaligned_from: int
    beam_start: int
    beam_end: int
    recovering: bool
    confirm_until: int
    seen: Seen
    plan: Plan
    meter: Meter
    feedback: Slots
    ul_timers: Slots
    """When the retransmission timers of blocks that did not fail start."""
    dl: Lane
    ul: Lane
    rrc: Rrc
