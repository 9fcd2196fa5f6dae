"""Running a workload through the emulator. Each run is kept in a folder, so that it is made only once."""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from aidrx.emulator.emulation import emulate
from aidrx.engine.contract import Policy
from benchmarks.workloads import command, take_priority

AT_ONCE = 4  # the runs are idle most of the time
ATTEMPTS = 3  # at a run in which the emulator keeps to real time


class LiveRun(NamedTuple):
    folder: Path
    workload: str
    rtt_ms: int
    policy: Policy
    traffic_seed: int = 1
    link_seed: int = 1

    @property
    def stem(self):
        setting = self.policy.describe().replace("/", "-").replace(" ", "")
        return self.folder / f"{self.workload}_{self.rtt_ms}_{setting}_{self.traffic_seed}_{self.link_seed}"

    @property
    def capture(self):
        return Path(f"{self.stem}.pcap")

    @property
    def record(self):
        return Path(f"{self.stem}.json")

    def outcome(self):
        """The emulator's JSON, with the `spans` of the loads in ns."""
        return json.loads(self.record.read_text())

    @property
    def fell_behind(self):
        return self.outcome()["fell_behind"]

    def make(self):
        spans = Path(f"{self.stem}.spans")
        emulation = emulate(
            self.policy,
            network=command("serve", self.workload, self.folder),
            ue=command("use", self.workload, self.rtt_ms, self.traffic_seed, spans),
            core_delay_ms=self.rtt_ms / 2,
            pcap=self.capture,
            seed=self.link_seed,
            force=True,
        )
        if emulation.ue_exit_code:
            sys.exit(f"the client of {self.stem.name} failed")
        self.record.write_text(json.dumps(emulation.to_dict() | {"spans": json.loads(spans.read_text())}))


def make(runs):
    runs = list(dict.fromkeys(runs))
    with ProcessPoolExecutor(AT_ONCE, initializer=_apart) as pool:
        for _ in range(ATTEMPTS):
            list(pool.map(LiveRun.make, [run for run in runs if not run.record.exists() or run.fell_behind]))


def _apart():
    os.setsid()
    take_priority()
