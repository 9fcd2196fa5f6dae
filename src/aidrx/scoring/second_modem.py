"""Pricing a run under a measured modem too, whatever the job's own is.

A real wake-up costs several times 3GPP's, so a setting that wakes often may save on paper and lose on a phone.
No timing depends on the modem, so one run serves both.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from aidrx.radio.cell import Cell
from aidrx.radio.modems import X55
from aidrx.radio.power import Table


@lru_cache(maxsize=64)
def x55_table(cell: Cell) -> Table:
    """With the rows of `cell.power_table`. A sleep level that the X55 lacks counts as its deepest that fits."""
    rows, lengths_ms = np.arange(len(cell.power_table)), [level.transition_ms for level in X55.sleeps]
    for level, state in zip(cell.power.sleeps, cell.power.sleep_states, strict=True):
        rows[state] = X55.sleep_states[int(np.searchsorted(lengths_ms, level.transition_ms, "right")) - 1]
    return replace(cell, power=X55).power_table[rows]
