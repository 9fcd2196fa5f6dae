"""Each of the paper's claims beside our figure, under each reading, and whether it holds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aidrx.paper.equations import energy_efficiency, mean_delay_ms
from aidrx.paper.prediction import RECIPES
from aidrx.paper.sweeps import LTE, LTE_TIMERS, READINGS, T_ON_MS
from aidrx.paper.traffic import POISSON_GAPS_MS, TRACE_1, TRACE_2
from aidrx.policies.lte_drx import THRESHOLDS_MS

# What "holds" means. All are assumptions.
TOLERANCE = 0.1
"""A figure holds within this share of the paper's. An error or a gain also holds if it is better."""
EFFICIENCY_SHORTFALL = 0.05
"""An efficiency holds if it is at most this far below the paper's."""
LEAST_CHANGE = 0.01
"""A trend needs one point of efficiency, or this share of the delay, from end to end. Less than a point is zero."""
ZERO_DELAY_MS = 1.0

HOLDS, DEPENDS, FAILS = "holds", "depends on the reading", "does not hold"
_ONE, _TWO = TRACE_1.label, TRACE_2.label
_SPARSE, _, _DENSE = POISSON_GAPS_MS
Curve = NDArray[np.float64]


class Finding(NamedTuple):
    figure: str
    holds: bool
    context: str = ""


@dataclass(frozen=True, kw_only=True)
class Claim:
    topic: str
    text: str
    paper: str
    """What the paper reports."""
    findings: Mapping[str, Finding]
    """By reading."""

    @property
    def verdict(self) -> str:
        held = [finding.holds for finding in self.findings.values()]
        return HOLDS if all(held) else DEPENDS if any(held) else FAILS

    def to_dict(self) -> dict[str, Any]:
        readings = {reading: finding._asdict() for reading, finding in self.findings.items()}
        head = {"topic": self.topic, "claim": self.text, "paper": self.paper, "verdict": self.verdict}
        return head | {"readings": readings}


def ms(value: float) -> str:
    """Three significant digits or so, without a unit.

    >>> ms(0.123), ms(12.34), ms(1234.5), ms(float("nan"))
    ('0.12', '12.3', '1,234', 'none')
    """
    return (
        "none" if np.isnan(value) else f"{value:,.{2 if abs(value) < 1 else 1 if abs(value) < 100 else 0}f}"
    )


def _near(ours: float, paper: float) -> bool:
    return bool(abs(ours - paper) <= TOLERANCE * paper)


def _reaches(ours: float, paper: float) -> bool:
    return bool(ours >= paper - EFFICIENCY_SHORTFALL)


@dataclass(frozen=True)
class _Evidence:
    """Each method that takes a reading last judges one kind of claim."""

    rmse: pl.DataFrame
    sweeps: pl.DataFrame

    def curve(self, traffic: str, policy: str, column: str = "efficiency", pair: int = 0) -> Curve:
        """A column against T_ON, at one of the three pairs of thresholds."""
        rows = self.sweeps.filter(traffic=traffic, policy=policy, th_min_ms=THRESHOLDS_MS[pair][0])
        return rows.sort("t_on_ms")[column].to_numpy()

    def by_thresholds(self, traffic: str, policy: str, column: str = "efficiency") -> list[float]:
        return [self.curve(traffic, policy, column, pair).mean() for pair in range(len(THRESHOLDS_MS))]

    def error(self, traffic: str, column: str, paper_ms: float, reading: str) -> Finding:
        rows = self.rmse.filter(traffic=traffic)
        ours = rows.filter(predictor=READINGS[reading][0])[column].item()
        naive = rows.filter(~pl.col("predictor").is_in(RECIPES))[column].to_numpy().min()
        return Finding(f"{ms(ours)} ms", ours <= (1 + TOLERANCE) * paper_ms, f"best naive {ms(naive)}")

    def efficiency(self, traffic: str, paper: float, reading: str) -> Finding:
        curve = self.curve(traffic, reading)
        delay = self.curve(traffic, reading, "delay_ms")[curve.argmax()]
        return Finding(f"{curve.max():.1%}", _reaches(curve.max(), paper), f"delay {ms(delay)} ms")

    def gain(self, traffic: str, other: Curve, paper: float, reading: str) -> Finding:
        """Read as a ratio, which asks less than percentage points would."""
        ours, theirs = self.curve(traffic, reading).mean(), other.mean()
        holds = ours - theirs >= max(LEAST_CHANGE, (1 - TOLERANCE) * paper * theirs)
        return Finding(f"{ours:.1%}", bool(holds), f"against {theirs:.1%}")

    def over_lte(self, traffic: str, paper: float, weakest: bool, reading: str) -> Finding:
        rivals = [self.curve(traffic, name) for name in (LTE_TIMERS if weakest else [LTE])]
        return self.gain(traffic, min(rivals, key=np.sum), paper, reading)

    def more_delay(self, reading: str) -> Finding:
        ours, theirs = (self.curve(_ONE, policy, "delay_ms").mean() for policy in (reading, LTE))
        return Finding(f"{ms(ours)} ms", bool(ours > theirs), f"against {ms(theirs)}")

    def delay_range(self, reading: str) -> Finding:
        (low, high), measured = (self.curve(_ONE, reading, c)[[0, -1]] for c in ("eq10_delay_ms", "delay_ms"))
        context = f"measured {ms(measured[0])} to {ms(measured[1])}"
        figure = "no sleep" if np.isnan([low, high]).all() else f"{ms(low)} to {ms(high)} ms"
        return Finding(figure, _near(low, 150) and _near(high, 194), context)

    def over_poisson(self, reading: str) -> Finding:
        return self.gain(_TWO, self.curve(_SPARSE, reading), 0.70, reading)

    def delay_over_poisson(self, reading: str) -> Finding:
        ours, theirs = (self.curve(traffic, reading, "delay_ms").mean() for traffic in (_TWO, _SPARSE))
        return Finding(f"{ms(ours)} ms", _near(ours - theirs, 100), f"against {ms(theirs)}")

    def dense_poisson(self, reading: str) -> Finding:
        efficiency, delay = (self.curve(_DENSE, reading, c).max() for c in ("efficiency", "delay_ms"))
        holds = bool(efficiency < LEAST_CHANGE and delay < ZERO_DELAY_MS)
        return Finding(f"{efficiency:.1%}", holds, f"delay {ms(delay)} ms")

    def point(self, t_on_ms: int, paper: float, paper_ms: float, reading: str) -> Finding:
        efficiency, formula, measured = (
            self.curve(_TWO, reading, column, pair=1)[T_ON_MS.index(t_on_ms)]
            for column in ("efficiency", "eq10_delay_ms", "delay_ms")
        )
        holds = _reaches(efficiency, paper) and bool(formula <= (1 + TOLERANCE) * paper_ms)
        return Finding(f"{efficiency:.1%}", holds, f"Eq. 10: {ms(formula)}; measured {ms(measured)} ms")

    def with_t_on(self, column: str, sign: int, reading: str) -> Finding:
        return _trend(
            [self.curve(each, reading, column)[[0, -1]].tolist() for each in (_ONE, _TWO)], column, sign
        )

    def with_thresholds(self, column: str, sign: int, policy: str | None, reading: str) -> Finding:
        series = [self.by_thresholds(each, policy or reading, column) for each in (_ONE, _TWO)]
        return _trend(series, column, sign)

    def sparser_is_better(self, reading: str) -> Finding:
        one, two = (self.curve(traffic, reading).mean() for traffic in (_ONE, _TWO))
        return Finding(f"{two:.1%}", bool(two - one >= LEAST_CHANGE), f"against {one:.1%}")


def _trend(series: list[list[float]], column: str, sign: int) -> Finding:
    """It must show on a trace, and no step on either may go the other way by a change that would count."""
    shows, reverses, words = False, False, []
    for values in series:
        least = LEAST_CHANGE * (1 if column == "efficiency" else values[0])
        shows |= bool(sign * (values[-1] - values[0]) >= least)
        reverses |= any(sign * (after - before) <= -least for before, after in pairwise(values))
        ends = values[0], values[-1]
        words.append(
            "{:.1%} to {:.1%}".format(*ends)
            if column == "efficiency"
            else "{} to {} ms".format(*map(ms, ends))
        )
    most = int(abs(series[1][-1] - series[1][0]) > abs(series[0][-1] - series[0][0]))
    context = f"on trace {most + 1}; trace {2 - most}: {words[1 - most]}"
    return Finding(words[most], shows and not reverses, context)


def _listed(e: _Evidence) -> Iterator[tuple[str, str, str, Callable[[str], Finding]]]:
    topic = "Prediction"
    for traffic, first, best in ((_ONE, 12, 5), (_TWO, 10, 6)):
        for which, paper_ms in (("first", first), ("best", best)):
            judge = partial(e.error, traffic, f"{which}_ms", paper_ms)
            yield topic, f"RMSE on the {which} test window, {traffic}", f"{paper_ms} ms", judge

    topic = "Efficiency and delay"
    for traffic, paper, gain in ((_ONE, 0.59, 0.69), (_TWO, 0.95, 0.55)):
        yield (
            topic,
            f"Efficiency at the best T_ON, {traffic}",
            f"{paper:.0%}",
            partial(e.efficiency, traffic, paper),
        )
        for weakest, rival in ((False, LTE), (True, f"the weakest {LTE} tried")):
            judge = partial(e.over_lte, traffic, gain, weakest)
            yield topic, f"Efficiency over {rival}, {traffic}", f"{gain:.0%} higher", judge
    yield topic, f"Delay against {LTE}, trace 1", "higher", e.more_delay
    yield topic, "Eq. 10's delay from T_ON 1 to 160 ms, trace 1", "150 to 194 ms", e.delay_range
    for t_on, paper, paper_ms in ((6, 0.9502, 125), (80, 0.802, 150)):
        text = f"Thresholds 200/1000 and T_ON {t_on} ms, trace 2"
        yield topic, text, f"{100 * paper:g}% at {paper_ms} ms", partial(e.point, t_on, paper, paper_ms)

    topic = "Poisson arrivals"
    yield topic, f"Trace 2's efficiency over {_SPARSE}", "70% higher", e.over_poisson
    yield topic, f"Trace 2's delay over {_SPARSE}", "100 ms more", e.delay_over_poisson
    yield topic, f"Efficiency and delay at {_DENSE}", "both zero", e.dense_poisson

    topic = "Trends"
    yield topic, "Efficiency as T_ON grows", "falls", partial(e.with_t_on, "efficiency", -1)
    yield topic, "Delay as T_ON grows", "rises", partial(e.with_t_on, "delay_ms", 1)
    for what, column, sign, policy in (
        ("AI-DRX's efficiency", "efficiency", -1, None),
        (f"{LTE}'s efficiency", "efficiency", 1, LTE),
        (f"{LTE}'s delay", "delay_ms", 1, LTE),
    ):
        judge = partial(e.with_thresholds, column, sign, policy)
        yield topic, f"{what} as the thresholds grow", "rises" if sign > 0 else "falls", judge
    yield topic, "Trace 2's efficiency against trace 1's", "higher", e.sparser_is_better


def judge_claims(rmse: pl.DataFrame, sweeps: pl.DataFrame) -> tuple[Claim, ...]:
    """`sweeps` holds the runs on both traces and on Poisson arrivals."""
    return tuple(
        Claim(topic=topic, text=text, paper=paper, findings={reading: judge(reading) for reading in READINGS})
        for topic, text, paper, judge in _listed(_Evidence(rmse, sweeps))
    )


def inconsistency() -> str:
    """One of the paper's results cannot follow from its own equations, whatever the traffic."""
    t_on_ms, delay_ms = 80, 150
    t_dy_ms = 2 * (delay_ms - mean_delay_ms(t_dy_ms=0, t_on_ms=t_on_ms))
    most = energy_efficiency(t_dy_ms=t_dy_ms, t_ac_ms=0, t_on_ms=t_on_ms)
    return (
        f"The paper's 80.2% at {delay_ms} ms with T_ON {t_on_ms} ms contradicts its own equations: Eq. 10 then gives "
        f"T_DY = {t_dy_ms:g} ms, for which Eq. 8 cannot exceed {most:.1%}."
    )
