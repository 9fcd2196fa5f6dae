"""Replay against real TCP: `python -m benchmarks.replay [file] [page] [video]`. It runs in real time, on Linux.

Each transfer is captured twice with no DRX. `tuned` and `learned` learn on the first capture. The second is replayed
under each policy by `simulate`, and the same transfer is then run live under that policy.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from aidrx import Target, simulate
from aidrx.emulator.emulation import emulate
from aidrx.jobs.catalogue import live_policy
from aidrx.jobs.conditions import setup_for
from benchmarks.transfers import command

CORE_DELAY_MS = 20  # the core's share of the delay budget of 5QI 9 (TS 23.501 Table 5.7.4-1)
LOADS = {"file": 10, "page": 12, "video": 20}
POLICIES = ("baseline", "tuned", "learned")


def transfer(policy, kind, seed, folder, pcap=None):
    """A live run, and the mean seconds of its loads."""
    times = folder / "seconds.json"
    emulation = emulate(
        policy,
        network=command("serve"),
        ue=command("fetch", kind, LOADS[kind], seed, times),
        core_delay_ms=CORE_DELAY_MS,
        pcap=pcap,
    )
    if emulation.ue_exit_code:
        raise SystemExit("curl failed")
    return emulation, fmean(json.loads(times.read_text()))


def against(replayed, live):
    return f"{replayed:.1f} | {live:.1f} | {replayed / live - 1:+.0%}"


def rows(kind, folder):
    earlier, capture = folder / "earlier.pcap", folder / "capture.pcap"
    transfer("always-on", kind, 1, folder, earlier)
    _, plain_s = transfer("always-on", kind, 2, folder, capture)
    seconds = {}
    # A page makes the target interactive. The last row shows what it would cost if it did not.
    for name, interactive in [*((name, None) for name in POLICIES), *[("tuned", False)] * (kind == "page")]:
        setup = setup_for(target=Target(interactive=interactive))
        policy = live_policy(name, setup, learn_from=None if name == "baseline" else earlier)
        name += "" if interactive is None else ", not interactive"
        replay = simulate(policy, capture)
        emulation, seconds[name] = transfer(policy, kind, 2, folder)
        live = emulation.result
        yield (
            f"| {kind} | {name} | {against(replay.mean_power, live.mean_power)} "
            f"| {against(replay.dl_delay_ms.mean, live.dl_delay_ms.mean)} | {seconds[name]:.3f} "
            f"| {seconds[name] / plain_s - 1:+.0%} | {seconds[name] / seconds['baseline'] - 1:+.0%} "
            f"| {emulation.lag_ms.p98:.1f} | {policy.describe()} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(LOADS))
    print(
        "| Transfer | Policy | Power: replay | live | error | Mean delay (ms): replay | live | error "
        "| Load (s) | against no DRX | against baseline | Lag p98 (ms) | Settings |"
    )
    with tempfile.TemporaryDirectory() as folder:
        for kind in parser.parse_args().kinds:
            for row in rows(kind, Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
