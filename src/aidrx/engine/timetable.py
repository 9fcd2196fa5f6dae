"""The link's timetable, for many slots at once."""

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel
from aidrx.engine.link import Link, link_of, next_dl, next_request
from aidrx.radio.cell import Cell


@kernel
def _look_up(link: Link, slots: NDArray[np.int64], request: bool) -> None:
    for i in range(len(slots)):
        slots[i] = next_request(link, slots[i]) if request else next_dl(link, slots[i])


def dl_slots(cell: Cell, slots: NDArray[np.int64]) -> NDArray[np.int64]:
    """The first downlink slot from each slot on."""
    _look_up(link_of(cell), found := slots.copy(), False)
    return found


def request_slots(cell: Cell, slots: NDArray[np.int64]) -> NDArray[np.int64]:
    """The first chance to send a scheduling request from each slot on."""
    _look_up(link_of(cell), found := slots.copy(), True)
    return found
