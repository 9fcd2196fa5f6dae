"""What each TCP segment newly acknowledges, by its numbers."""

from aidrx._jit import inline
from aidrx.readers.conversations import Rows, at
from aidrx.readers.octets import ahead
from aidrx.readers.packets import BARE_ACK, DATA
from aidrx.trace import NO_REPLY


class Unacknowledged:
    """The packets of one direction of a connection, from the oldest that awaits an ACK.

    They are listed in `Rows.following`. Rows are kept plus 1, so that 0 is none.
    """

    oldest: int
    newest: int
    newest_answered: bool
    number: int
    has_number: bool
    """The highest acknowledgement so far."""


@inline
def append(rows: Rows, queue: Unacknowledged, row: int) -> None:
    if queue.newest:
        rows.following[at(queue.newest - 1)] = row
    rows.following[at(row)], queue.newest, queue.newest_answered = 0, row + 1, False
    queue.oldest = queue.oldest or row + 1


@inline
def after(rows: Rows, row: int) -> int:
    """The next row of its list plus 1, or 0."""
    following = int(rows.following[at(row)])
    return following + (following > 0)


@inline
def acknowledged_by(rows: Rows, queue: Unacknowledged, row: int, window_ns: int) -> int:
    """The last of the packets that this one newly acknowledges, in whole or in part; else NO_REPLY."""
    number, found = rows.acknowledged[at(row)], NO_REPLY
    advances = not queue.has_number or ahead(number, queue.number) > 0
    if advances:
        queue.number, queue.has_number = number, True
    while queue.oldest:
        oldest = queue.oldest - 1
        if rows.kind[at(oldest)] & DATA:
            left = ahead(rows.sequence_end[at(oldest)], number)
            if left > 0:
                # An offloaded packet stands for many on the wire, and is acknowledged in parts.
                found = oldest if advances and left < rows.data_bytes[at(oldest)] else found
                break
            found = oldest
        queue.oldest = after(rows, oldest)
    # A duplicate ACK acknowledges, selectively, what came after a hole (RFC 5681 4.2).
    duplicate = found == NO_REPLY and not advances and rows.kind[at(row)] & BARE_ACK != 0
    if duplicate and queue.oldest and not queue.newest_answered:
        newest = queue.newest - 1
        if rows.time_ns[at(row)] - rows.time_ns[at(newest)] <= window_ns:
            found, queue.newest_answered = newest, True
    return found
