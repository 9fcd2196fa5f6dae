"""A run of the engine whose packets are not known beforehand."""

import numpy as np

from aidrx.engine.contract import Policy
from aidrx.engine.link import NEVER
from aidrx.engine.result import Result
from aidrx.engine.run import Run
from aidrx.engine.state import Buffer
from aidrx.live.roster import resized
from aidrx.scoring.setup import Setup
from aidrx.trace import NO_REPLY, Origin, Trace

_FIRST_ROOM = 2**18


def _with_room(buffer: Buffer, room: int) -> Buffer:
    return Buffer._make(resized(array, room) for array in buffer)


class LiveRun(Run):
    """Packets go straight into the buffers. Real replies come when they come, so none is held."""

    def __init__(self, policy: Policy, setup: Setup, *, timeline: bool = False) -> None:
        super().__init__(policy, Trace.from_arrays(time_s=[]), setup.cell, seed=setup.seed, timeline=timeline)
        self.ue.end, self.ue.total = NEVER, -1
        self.arrays = self.arrays._replace(
            dl=_with_room(self.arrays.dl, _FIRST_ROOM), ul=_with_room(self.arrays.ul, _FIRST_ROOM)
        )
        self.advance(0)  # compile now, and not on the first packet
        self.next_stop()

    def offer(self, uplink: bool, time_ns: list[int], size_bytes: list[int]) -> None:
        """Add packets, in order of time, that no slot already run could have carried."""
        lane, buffer = (self.ue.ul, self.arrays.ul) if uplink else (self.ue.dl, self.arrays.dl)
        first = int(lane.known)
        lane.known = end = first + len(time_ns)
        if end > len(buffer.time_ns):
            buffer = _with_room(buffer, 2 * end)
            self.arrays = self.arrays._replace(ul=buffer) if uplink else self.arrays._replace(dl=buffer)
        waiting = sum(each.known - each.delivered for each in (self.ue.dl, self.ue.ul))
        room = 4 * int(self.ue.rrc.connections + waiting)  # each might need a connection of its own
        if room > len(self.arrays.connections):
            self.arrays = self.arrays._replace(connections=resized(self.arrays.connections, 2 * room))
        buffer.time_ns[first:end], buffer.size_bytes[first:end] = time_ns, size_bytes

    def close(self, end_ns: int, budget_ms: float) -> Result:
        """Take no more packets, and run to `end_ns` and until all are delivered, as a simulation does."""
        ue, arrays = self.ue, self.arrays
        dl, ul = _with_room(arrays.dl, ue.dl.known), _with_room(arrays.ul, ue.ul.known)
        time_ns = np.concatenate([dl.time_ns, ul.time_ns])
        order = time_ns.argsort(kind="stable")
        self.trace = Trace(
            time_ns=time_ns[order],
            size_bytes=np.concatenate([dl.size_bytes, ul.size_bytes])[order],
            uplink=order >= len(dl.time_ns),
            answers=np.full(len(order), NO_REPLY, np.int32),
            local=np.zeros(len(order), np.bool_),
            end_ns=end_ns,
            origin=Origin(name="live traffic", format="live", records=len(order)),
        )
        dl_replay, ul_replay = (
            arrays.dl_replay._replace(order=np.arange(len(each.time_ns), dtype=np.int32)) for each in (dl, ul)
        )
        self.arrays = arrays._replace(dl=dl, ul=ul, dl_replay=dl_replay, ul_replay=ul_replay)
        ue.total, ue.end = len(order), max(-(-self.trace.end_ns // self.cell.slot_ns), 1)
        return self.finish(budget_ms)
