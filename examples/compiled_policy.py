"""The same class as plain Python and compiled: `python examples/compiled_policy.py`."""

import time
from dataclasses import dataclass

import aidrx
from aidrx.policies.custom import CustomPolicy, Moment


@dataclass
class Pacer(CustomPolicy):
    """Sleep for the recent gap between downlink packets, or for half the silence so far if that is longer."""

    compiled: bool = True
    longest_ms: float = 200
    _gap_ms: float = 20
    _last_ms: float = 0

    def on_packet(self, time_ms: float, size_bytes: int, uplink: bool) -> None:
        if not uplink:
            self._gap_ms += (time_ms - self._last_ms - self._gap_ms) / 8
            self._last_ms = time_ms

    def decide(self, moment: Moment) -> tuple[float, float]:
        return min(max(self._gap_ms, moment.idle_ms / 2), self.longest_ms), 0


if __name__ == "__main__":
    trace = aidrx.generate("poisson", duration_s=200)
    for policy in (Pacer(compiled=False), Pacer()):
        aidrx.simulate(policy, trace.between(0, 10**9))  # the first run compiles
        began = time.process_time()
        result = aidrx.simulate(policy, trace)
        print(
            f"compiled={policy.compiled}: {len(trace) / (time.process_time() - began):,.0f} packets/s, {result}"
        )
