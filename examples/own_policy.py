"""A policy of your own, in plain Python, scored beside ours: `python examples/own_policy.py`."""

from dataclasses import dataclass

import aidrx
from aidrx.policies.custom import CustomPolicy, Moment


@dataclass
class Backoff(CustomPolicy):
    """Sleep briefly after data, and half as long again after each listen that finds none."""

    shortest_ms: float = 8
    longest_ms: float = 200
    _sleep_ms: float = 8

    def decide(self, moment: Moment) -> tuple[float, float]:
        self._sleep_ms = self.shortest_ms if moment.new_data else min(1.5 * self._sleep_ms, self.longest_ms)
        return self._sleep_ms, 0  # a listen of 0 ms is one downlink slot


if __name__ == "__main__":
    trace = aidrx.generate("web", duration_s=120)
    comparison = aidrx.compare(trace, policies=["baseline", "lte-drx"], extra=[Backoff()])
    for entry in comparison.entries:
        print(
            f"{entry.name:10} power {entry.mean_power:6.2f}, mean delay {entry.score.mean_delay_ms:5.1f} ms, "
            f"slowdown {entry.slowdown:.0%}"
        )
