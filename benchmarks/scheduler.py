"""Whether a real gNB bears the advice out: `python -m benchmarks.scheduler [--verbose]`.

It sets the engine against OCUDU's own scheduler, packet by packet and under load, and then checks advice on the suite.
"""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

from aidrx import AlwaysOn, Cdrx, Trace
from aidrx.engine.run import Run
from aidrx.gnb.srsran import Srsran
from aidrx.radio.rrc import Rrc
from benchmarks.suite import TRACES
from benchmarks.tuning import advice

REFERENCE = TRACES.parent / "reference" / "scheduler"
# The reference ran the scheduler alone, so nothing released its UEs.
SHIPPED = replace(Srsran.default_cell, dl_mbps=245, ul_mbps=120, error_rate=0, rrc=Rrc(release_after_s=0))
CELLS = {
    "shipped": SHIPPED,
    "mended": replace(SHIPPED, quirks=replace(SHIPPED.quirks, unnoticed_request_grant=False)),
}
LOADED_MBPS, BURST_BYTES, PACKET_BYTES = 44.8, 250_000, 1000
LOADED_S, OFFSETS = 400, 8


def policy_of(row, offset=0.0):
    if not row["long_cycle_ms"]:
        return AlwaysOn()
    timers = {name: row[name] for name in ("long_cycle_ms", "inactivity_ms", "on_duration_ms")}
    retx = row.get("retx_slots", 16)
    start = int(offset * row["long_cycle_ms"])
    return Cdrx(**timers, retx_dl_slots=retx, retx_ul_slots=retx, start_offset_ms=start)


def name_of(row):
    return "{long_cycle_ms}/{inactivity_ms}/{on_duration_ms}".format(**row)


def replay(row, folder=REFERENCE):
    packets = pl.read_csv(folder / row["traffic"])
    trace = Trace.from_arrays(
        time_s=packets["time_s"],
        size_bytes=packets["bytes"],
        uplink=packets["direction"] == "ul",
        duration_s=row["span_s"],
    )
    return Run(policy_of(row), trace, CELLS[row["scheduler"]]).finish(), packets


class CountedAsOcudu:
    """The reference counts each timer from its grant's own slot, which is one slot less than a UE does."""

    name = "cdrx"

    def __init__(self, policy):
        self.policy = policy

    def program(self, cell):
        program = self.policy.program(cell)
        program.state.inactivity = program.state.gnb_inactivity = max(program.state.inactivity - 1, 0)
        retx = program.timers and max(program.timers.retx_ul_slots - 1, 0)
        return replace(program, timers=program.timers and program.timers._replace(retx_ul_slots=retx))


def active_share_as_ocudu(result):
    cell = replace(result.cell, quirks=replace(result.cell.quirks, early_timer_end=False))
    return Run(CountedAsOcudu(result.policy), result.trace, cell).finish().active_share


def one_ue(verbose=False):
    delay_errors, active_errors, alike_errors, exact = [], [], [], []
    for row in pl.read_csv(REFERENCE / "one_ue.tsv", separator="\t", null_values="-").iter_rows(named=True):
        result, packets = replay(row)
        delays = {"dl": result.dl_delay_ms.mean, "ul": result.ul_delay_ms.mean}
        errors = {way: ms / row[f"{way}_mean_ms"] - 1 for way, ms in delays.items() if row[f"{way}_mean_ms"]}
        delay_errors += errors.values()
        active_errors.append(result.active_share / row["active_share"] - 1)
        alike_errors.append(active_share_as_ocudu(result) / row["active_share"] - 1)
        column = "_".join([row["scheduler"], *name_of(row).split("/"), str(row["retx_slots"])])
        exact.append(((result.packets()["delay_ms"] - packets[column]).abs() < 0.01).mean())
        if verbose:
            figures = " ".join(f"{way} {error:+6.1%}" for way, error in errors.items())
            print(
                f"{row['traffic']:16}{column:22}{figures:21}active {active_errors[-1]:+6.1%} {exact[-1]:5.0%}"
            )
    delay, active = np.abs(delay_errors), np.abs(active_errors)
    print(f"one UE, mean delays: {np.sum(delay <= 0.1)} of {len(delay)} within 10% (goal nine in ten)")
    print(f"  the worst is {delay.max():.1%} out (goal 30%), and the median {np.median(delay):.1%}")
    print(f"  packets delivered in the very same slot: {np.mean(exact):.0%}")
    print(
        f"Active Time: {np.sum(active <= 0.05)} of {len(active)} within 5%; the worst is {active.max():.1%} out"
    )
    print(
        f"  with timers counted as the reference counts them, the worst is {np.abs(alike_errors).max():.1%} out"
    )


def mean_delivery_ms(row, per_s, packets_each):
    """Of random arrivals that each hold so many packets, in a cell whose other UEs make up the row's load."""
    own = per_s * packets_each * PACKET_BYTES * 8e-6 / LOADED_MBPS
    cell = replace(SHIPPED, dl_mbps=LOADED_MBPS, load=row["prb_use"] - own)
    means = []
    for seed in range(OFFSETS):
        arrivals = np.sort(np.random.default_rng(seed).uniform(0, LOADED_S, round(per_s * LOADED_S)))
        time_s = np.repeat(arrivals, packets_each)
        trace = Trace.from_arrays(time_s=time_s, size_bytes=np.full(len(time_s), PACKET_BYTES))
        result = Run(policy_of(row, seed / OFFSETS), trace, cell, seed=seed).finish()
        means.append(result.dl.delay_ns[packets_each - 1 :: packets_each].mean() / 1e6)
    return float(np.mean(means))


def loaded(verbose=False):
    rows = pl.read_csv(REFERENCE / "load.tsv", separator="\t").to_dicts()
    for row in rows:
        bursts_per_s = row["heavy_mbps_each"] * 1e6 / 8 / BURST_BYTES
        row["light"] = mean_delivery_ms(row, 4, 1)
        row["burst"] = mean_delivery_ms(row, bursts_per_s, BURST_BYTES // PACKET_BYTES)
        if verbose:
            print(
                f"{row['prb_use']:4.0%} {name_of(row):10} light {row['light']:5.1f} for {row['light_mean_ms']:4} ms,"
                f" burst {row['burst']:4.0f} for {row['burst_mean_ms']:3} ms"
            )
    for kind, goal in (("light", 0.1), ("burst", 0.25)):
        worst = max(abs(row[kind] / row[f"{kind}_mean_ms"] - 1) for row in rows)
        print(f"load, {kind}: the worst of {len(rows)} means is {worst:.1%} out (goal {goal:.0%})")
    busiest = [row for row in rows if row["prb_use"] == max(each["prb_use"] for each in rows)]
    for who, key in (("OCUDU", "burst_mean_ms"), ("aidrx", "burst")):
        order = ", ".join(name_of(row) for row in sorted(busiest, key=lambda row: row[key]))
        print(f"  order at {busiest[0]['prb_use']:.0%} load, {who}: {order}")


def main(verbose=False):
    one_ue(verbose)
    loaded(verbose)
    advice()


if __name__ == "__main__":
    main("--verbose" in sys.argv)
