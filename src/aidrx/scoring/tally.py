"""One run through the engine, tallied by block of time. Under standard DRX it never returns to Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline, kernel
from aidrx.engine.contract import Memory
from aidrx.engine.link import NEVER, Link
from aidrx.engine.loop import Drive, loop_of, settle
from aidrx.engine.meter import energy_so_far
from aidrx.engine.run import Run
from aidrx.engine.state import Arrays, Buffer, Ue
from aidrx.engine.step import FINISHED
from aidrx.policies.cdrx_machine import awake_program
from aidrx.radio.power import Table
from aidrx.scoring.services import Service

# The rows of a tally. Delays are summed, in ms. LONGEST_SLEEP has the whole run's in each block.
ENERGY, DL_DELAY, DL_LATE, UL_LATE, LONGEST_SLEEP = range(5)
ROWS = 5
# A backlog that outlasts the trace by this much is given up, and its packets count as this late.
_PATIENCE_MS = 600_000

_NO_LOG = np.zeros((0, 0), np.int64)
_standard_drx = loop_of(awake_program())


@kernel
def _count_late(
    buffer: Buffer, known: int, edges_ns: NDArray[np.int64], budget_ns: int, tally: Any, row: int
) -> None:
    first = 0
    for block in range(len(edges_ns)):
        last = block == len(edges_ns) - 1
        end = known if last else max(np.searchsorted(buffer.time_ns[:known], edges_ns[block]), first)
        late = total = 0
        for delay in buffer.delay_ns[first:end]:
            waited = delay if delay > 0 else _PATIENCE_MS * 1_000_000
            late += waited > budget_ns
            total += waited
        tally[row, block] = late
        if row == DL_LATE:
            tally[DL_DELAY, block] = total / 1e6
        first = int(end)


def _around(drive: Drive) -> Callable[..., None]:
    def run_blocks(
        ue: Ue,
        link: Link,
        arrays: Arrays,
        state: Any,
        model: Any,
        memory: Memory,
        no_log: NDArray[np.int64],
        edges_ns: NDArray[np.int64],
        power_table: Table,
        budget_ns: int,
        tally: NDArray[np.float64],
    ) -> None:
        start, spent, last = ue.now, 0.0, len(edges_ns) - 1
        for block in range(last + 1):
            stop = (
                ue.end + _PATIENCE_MS * link.slots_per_ms
                if block == last
                else edges_ns[block] // link.slot_ns
            )
            status = drive(ue, link, arrays, state, model, memory, stop, NEVER, no_log)[0]
            if block == last or status == FINISHED:
                settle(ue, link, arrays.timeline)
            energy = energy_so_far(ue.meter, link, power_table)
            tally[ENERGY, block], spent = energy - spent, energy
        for block in range(last + 1):
            # The last packets may prolong the run, so energy is scaled back to the trace's duration.
            tally[ENERGY, block] *= (ue.end - start) / (ue.now - start)
            tally[LONGEST_SLEEP, block] = ue.meter.longest_sleep / link.slots_per_ms
        _count_late(arrays.dl, ue.dl.known, edges_ns, budget_ns, tally, DL_LATE)
        _count_late(arrays.ul, ue.ul.known, edges_ns, budget_ns, tally, UL_LATE)

    return run_blocks


@inline
def _drive_standard_drx(*arguments: Any) -> tuple[int, int]:
    """Numba cannot cache a kernel that closes over another, but it can one that closes over this."""
    return _standard_drx(*arguments)


_run_standard_drx = kernel(_around(_drive_standard_drx))


def tally_of(run: Run, edges_ns: NDArray[np.int64], budget_ms: float) -> NDArray[np.float64]:
    """Take a fresh run to its end. `edges_ns` are the ends of the blocks; a packet counts where it arrived."""
    tally, drive = np.empty((ROWS, len(edges_ns))), loop_of(run.program)
    work = _run_standard_drx if drive is _standard_drx else _around(drive)
    engine = run.ue, run.link, run.arrays, run.state, run.program.model, run.memory
    work(*engine, _NO_LOG, edges_ns, run.cell.power_table, round(budget_ms * 1e6), tally)
    return tally


def tally_by_class(run: Run, edges_ns: NDArray[np.int64], classes: Sequence[Service]) -> NDArray[np.float64]:
    """The blocks of each class in turn. The first class's have all of the energy."""
    whole = tally_of(run, edges_ns, classes[0].target.radio_budget_ms)
    if len(classes) == 1:
        return whole
    arrays, tallies = run.arrays, [whole.copy() for _ in classes]
    for service, tally in zip(classes, tallies, strict=True):
        dl, ul, _ = service.buffers_of(
            run.trace, arrays.dl, arrays.ul, arrays.replay.order[: run.ue.ul.known]
        )
        for buffer, row in ((dl, DL_LATE), (ul, UL_LATE)):
            _count_late(
                buffer, len(buffer.time_ns), edges_ns, round(service.target.radio_budget_ms * 1e6), tally, row
            )
        tally[ENERGY] *= service is classes[0]
    return np.hstack(tallies)
