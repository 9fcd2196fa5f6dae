"""Replaying a trace's uplink so that cause comes before effect.

A reply does not exist until the packet that it answers is delivered. Meanwhile it blocks nothing.
"""

import numpy as np

from aidrx._jit import inline
from aidrx.engine.harq import packet_at
from aidrx.engine.state import Arrays, Ue


@inline
def _enqueue(ue: Ue, arrays: Arrays, packet: int, time_ns: int) -> None:
    place = np.uint64(ue.ul.known)
    arrays.ul.time_ns[place] = time_ns
    arrays.ul.size_bytes[place] = arrays.replay.size_bytes[np.uint64(packet)]
    arrays.replay.order[place] = packet
    if len(arrays.services.ul_queue):
        arrays.services.ul_queue[place] = arrays.services.ul_rank[np.uint64(packet)] + ue.ul.known
    ue.ul.known += 1


@inline
def admit(ue: Ue, arrays: Arrays, until_ns: int, just_one: bool) -> None:
    """Put in the uplink buffer what was captured by `until_ns`, except replies that must still wait."""
    replay = arrays.replay
    while ue.replayed < len(replay.time_ns) and replay.time_ns[np.uint64(ue.replayed)] <= until_ns:
        packet = ue.replayed
        ue.replayed += 1
        cause = replay.answers[np.uint64(packet)]
        if cause < 0 or arrays.dl.delay_ns[np.uint64(cause)] > 0:
            _enqueue(ue, arrays, packet, replay.time_ns[np.uint64(packet)])
            if just_one:
                return


@inline
def admit_replies(ue: Ue, arrays: Arrays, first: int, end: int, time_ns: int) -> None:
    """Put in the uplink buffer the replies that waited for the downlink packets just delivered."""
    if ue.replayed > ue.ul.known:
        for place in range(first, end):
            reply = arrays.replay.first_reply[packet_at(arrays.services.dl_queue, place, ue.mask)]
            while 0 <= reply < ue.replayed:
                _enqueue(ue, arrays, reply, time_ns)
                reply = arrays.replay.next_reply[np.uint64(reply)]
