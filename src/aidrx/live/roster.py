"""The memory of a controller's UEs: a row each, and two ring buffers from a common pool."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aidrx._records import records
from aidrx.engine.chance import key_of
from aidrx.engine.contract import Program
from aidrx.engine.link import NEVER, Link
from aidrx.engine.loop import reset
from aidrx.engine.state import Buffer, Ue

FIRST_RING = 32


class Rows(NamedTuple):
    """Each array has a row for each UE. Rows that are not in use are never due."""

    ue_id: NDArray[np.int64]
    due: NDArray[np.int64]
    """The least stop at which the UE has anything to do."""
    ring_at: NDArray[np.int64]
    """Where in the pool its downlink ring starts. The uplink's follows."""
    ues: Any
    states: Any
    memories: NDArray[np.float32]


def resized(array: Any, length: int) -> Any:
    """A copy, cut short or filled up with zeros."""
    copy = np.zeros((length, *array.shape[1:]), array.dtype)
    copy[: len(array)] = array[:length]
    return copy


class Roster:
    """Rows and rings that a UE leaves are used again, so memory follows the most UEs there ever were at once."""

    def __init__(self, program: Program, link: Link, room: int) -> None:
        self._program, self._link = program, link
        none = np.zeros(0, np.int64)
        states = np.zeros(0, program.state.dtype if program.compiled else object)
        memories = np.zeros((0, len(program.memory)), np.float32)
        self.rows = Rows(none, none, none, records(Ue, 0), states, memories)
        self.pool = Buffer._make(
            np.zeros(2 * FIRST_RING * room, kind) for kind in (np.int64, np.int32, np.int64)
        )
        self.sorted_ids, self.sorted_rows = none, none
        self.row_of: dict[int, int] = {}
        self._free_rows: list[int] = []
        self._free_rings: defaultdict[int, list[int]] = defaultdict(list)
        self._pool_used = 0
        self._add_rows(room)

    def add(self, ue_id: int, start_slot: int, seed: int, state: Any) -> None:
        state = state.copy()
        if not self._free_rows:
            self._add_rows(len(self.rows.due))
        row = self.row_of[ue_id] = self._free_rows.pop()
        rows, ue = self.rows, self.rows.ues[row]
        rows.ues[row : row + 1].view(np.uint8)[:] = 0
        ue.key = key_of(seed)
        reset(ue, self._link, start_slot)
        ue.mask = FIRST_RING - 1
        rows.ue_id[row], rows.due[row], rows.ring_at[row] = ue_id, start_slot, self._take_rings(FIRST_RING)
        rows.states[row], rows.memories[row] = state, self._program.memory
        place = self.sorted_ids.searchsorted(ue_id)
        self.sorted_ids = np.insert(self.sorted_ids, place, ue_id)
        self.sorted_rows = np.insert(self.sorted_rows, place, row)

    def remove(self, ue_id: int) -> None:
        row, place = self.row_of.pop(ue_id), self.sorted_ids.searchsorted(ue_id)
        self.rows.due[row] = NEVER
        self._free_rows.append(row)
        self._free_rings[self.ring_length(row)].append(int(self.rows.ring_at[row]))
        self.sorted_ids = np.delete(self.sorted_ids, place)
        self.sorted_rows = np.delete(self.sorted_rows, place)

    def ring_length(self, row: int) -> int:
        return int(self.rows.ues[row].mask) + 1

    def double_rings(self, row: int) -> None:
        length, old = self.ring_length(row), int(self.rows.ring_at[row])
        new = self._take_rings(2 * length)
        for array in self.pool:  # a ring written twice over has packet n at n modulo twice the length
            array[new : new + 4 * length].reshape(2, 2, -1)[:] = array[old : old + 2 * length].reshape(
                2, 1, -1
            )
        self._free_rings[length].append(old)
        self.rows.ring_at[row], self.rows.ues[row].mask = new, 2 * length - 1

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.rows, *self.pool))

    def _add_rows(self, count: int) -> None:
        had = len(self.rows.due)
        wanted = had + count
        self.rows = Rows(*(resized(array, wanted) for array in self.rows))
        self.rows.due[had:] = NEVER
        self._free_rows = list(reversed(range(had, wanted)))

    def _take_rings(self, length: int) -> int:
        if self._free_rings[length]:
            return self._free_rings[length].pop()
        start = self._pool_used
        self._pool_used += 2 * length
        if self._pool_used > len(self.pool.time_ns):
            self.pool = Buffer(*(resized(array, 2 * self._pool_used) for array in self.pool))
        return start
