"""The outcome of `simulate`: a run, and what is said of it."""

import json
from dataclasses import dataclass, fields
from typing import Any, Self

from aidrx._text import percent
from aidrx.engine.contract import Policy, needs
from aidrx.engine.result import Result
from aidrx.jobs.displayed import Displayed
from aidrx.scoring.score import Entry, Score
from aidrx.scoring.setup import Setup
from aidrx.summary.blocks import Code
from aidrx.summary.summary import Summary
from aidrx.summary.wording import power_unit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Simulation(Result, Displayed):
    setup: Setup

    @classmethod
    def of(cls, run: Result, setup: Setup, **more: Any) -> Self:
        return cls(**{each.name: getattr(run, each.name) for each in fields(Result)}, setup=setup, **more)

    @property
    def verdict(self) -> str:
        policy, energy_mwh = self.policy, self.figures.energy_mwh
        energy = "" if energy_mwh is None else f", {energy_mwh:,.3f} mWh in all"
        delay = (
            f" The mean downlink delay is {self.dl_delay_ms.mean:,.1f} ms."
            if self.dl_delay_ms.packets
            else ""
        )
        return (
            f"Under {policy.name} ({policy.describe()}), mean power is {self.mean_power:,.2f} in "
            f"{power_unit(self.cell)}{energy}. The modem sleeps {percent(self.sleep_fraction)} of the time, and "
            f"{percent(self.within_budget)} of packets are within {self.budget_ms:g} ms.{delay}"
        )

    @property
    def summary(self) -> Summary:
        name, start_s = self.policy.name, self.trace.start_ns / 1e9
        return Summary(
            job="simulate",
            traces=(self.trace,),
            scored=(self.trace,),
            scope=f"the capture from {start_s:,.1f} s on" if start_s else "the whole trace",
            setup=self.setup,
            verdict=self.verdict,
            remarks=[f"It needs {needs(self.policy)}."],
            points=(Entry.of(name, Score.of(self.policy, [self])),),
            focus=name,
            against=name,
            settings=settings_of(self.policy),
        )


def settings_of(policy: Policy) -> Code | None:
    lines = [
        f"{name} = {json.dumps(value)}" for name, value in policy.settings().items() if value is not None
    ]
    return Code(title=f"Settings of {policy.name}", text="\n".join(lines)) if lines else None
