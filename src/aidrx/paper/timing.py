"""Timing diagrams like the paper's Figures 2, 6 and 7: the engine's own log of a run on a few packets."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from aidrx.engine.contract import Policy
from aidrx.engine.run import Run
from aidrx.gnb.cell_file import load_cell
from aidrx.paper.replay import ReplayedAiDrx
from aidrx.paper.traffic import CELL, downlink
from aidrx.policies.lte_drx import LteDrx

AI_STATES = {
    0: "S0 active",
    2: "S2 short sleep",
    3: "S3 long sleep",
    4: "S4 training",
    5: "S5 feedback",
    7: "S7 training",
    8: "S8 feedback",
    9: "S9 ON",
}
"""S1 and S6 take no time."""
LTE_STATES = ("Active", "ON", "Short sleep", "Long sleep")
ARRIVAL = "Packet waits"

# Chosen to show each state: the seed of the beam events, arrival times in ms, and the UE's speed.
_SEED = 36
_CASES = {
    "figure-02": ((0, 6, 11, 60, 66, 255, 260), 0),
    "figure-06": ((0, 8, 15, 21, 55, 100, 170, 176, 184, 215, 260), 60),
    "figure-07": ((0, 8, 15, 135, 290, 640, 646, 654), 60),
}


def timing_table() -> pl.DataFrame:
    """Each diagram's stretches in each state, and each packet's wait. T_DY is the gap that has just ended."""
    rows: list[tuple[str, str, float, float]] = []
    for figure, (arrivals, speed_kmh) in _CASES.items():
        time_ms = np.array(arrivals, np.float64)
        t_dy_ms = np.diff(time_ms, prepend=-time_ms[1])
        policy: Policy = LteDrx() if figure == "figure-02" else ReplayedAiDrx(t_dy_ms=t_dy_ms)
        result = Run(
            policy, downlink(time_ms), load_cell(CELL, speed_kmh=speed_kmh), seed=_SEED, timeline=True
        ).finish()
        plans = result.decisions().with_columns(
            until=pl.col("slot").shift(-1, fill_value=int(result.slots.sum()))
        )
        stretches = _lte_stretches(plans, policy) if isinstance(policy, LteDrx) else _ai_stretches(plans)
        for state, start, end in stretches:
            start_ms, end_ms = start * CELL.slot_ms, end * CELL.slot_ms
            if rows and rows[-1][:2] == (figure, state):
                start_ms = rows.pop()[2]
            if end_ms > start_ms:
                rows.append((figure, state, start_ms, end_ms))
        delivered_ms = time_ms + result.dl.delay_ns / 1e6
        rows += [(figure, ARRIVAL, *wait) for wait in zip(time_ms, delivered_ms, strict=True)]
    return pl.DataFrame(rows, schema=("figure", "state", "start_ms", "end_ms"), orient="row")


def _ai_stretches(plans: pl.DataFrame) -> Iterator[tuple[str, int, int]]:
    for label, slot, until in plans.select("label", "slot", "until").iter_rows():
        yield AI_STATES[label], slot, until


def _lte_stretches(plans: pl.DataFrame, policy: LteDrx) -> Iterator[tuple[str, int, int]]:
    active, on, short, long = LTE_STATES
    for slot, start, until in plans.select("slot", "start", "until").iter_rows():
        if start > slot:
            yield short if start - slot <= CELL.slots(policy.th_min_ms) else long, slot, min(start, until)
            yield on, start, until
        else:
            yield active, slot, until
