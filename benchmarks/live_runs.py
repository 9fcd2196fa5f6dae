"""Running a workload through the emulator. Each run is kept in a folder, so that it is made only once."""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aidrx.emulator.emulation import emulate
from aidrx.engine.contract import Policy
from benchmarks.workloads import command

AT_ONCE = 4  # the runs are idle most of the time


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

    def make(self):
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, -15)
        spans = Path(f"{self.stem}.spans")
        emulation = emulate(
            self.policy,
            network=command("serve", self.workload, self.folder),
            ue=command("use", self.workload, self.rtt_ms, self.traffic_seed, spans),
            core_delay_ms=self.rtt_ms / 2,
            pcap=self.capture,
            seed=self.link_seed,
        )
        if emulation.ue_exit_code:
            sys.exit(f"the client of {self.stem.name} failed")
        self.record.write_text(json.dumps(emulation.to_dict() | {"spans": json.loads(spans.read_text())}))


def make(runs):
    with ProcessPoolExecutor(AT_ONCE) as pool:
        list(pool.map(LiveRun.make, [run for run in dict.fromkeys(runs) if not run.record.exists()]))
