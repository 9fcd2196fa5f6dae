"""A gNB's loop round the controller, with made-up packets for 100 UEs: `python examples/controller.py`."""

import numpy as np

from aidrx.live.controller import Controller, Event

TICK_NS = 1_000_000

if __name__ == "__main__":
    rng, rntis = np.random.default_rng(0), np.arange(0x4601, 0x4601 + 100)
    controller = Controller("baseline", five_qi=9)
    for rnti in rntis.tolist():
        controller.add(rnti, start_offset_ms=rnti % 160)

    decisions = 0
    for now_ns in range(TICK_NS, 2_000_000_001, TICK_NS):
        packets = rng.poisson(0.5)
        step = controller.step(
            ue=rng.choice(rntis, packets),
            time_ns=rng.integers(now_ns - TICK_NS, now_ns, packets),
            size_bytes=rng.integers(60, 1500, packets),
            kind=rng.choice([Event.DL, Event.UL], packets),
            until_ns=now_ns,
        )
        decisions += len(step.ue)  # a scheduler would now apply each of step.decisions()

    print(
        f"{decisions:,} decisions for {len(controller)} UEs; in force for the first: {controller.plan(0x4601)}"
    )
    late = controller.step(ue=[0x4601], time_ns=[0], size_bytes=[100], until_ns=controller.now_ns)
    print("an event from the past is refused as", late.refused[0].name)
