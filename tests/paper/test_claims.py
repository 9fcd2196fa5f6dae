"""The verdicts, on made-up tables whose right verdicts are plain."""

import polars as pl

from aidrx.paper.claims import DEPENDS, FAILS, HOLDS, inconsistency, judge_claims
from aidrx.paper.sweeps import LTE_TIMERS, READINGS, settings


def as_in_the_paper(traffic, policy, th_min_ms, t_on_ms):
    """Efficiency and delay."""
    along = (t_on_ms - 1) / 159
    if traffic == "λ = 1":
        return 0, 0
    if policy in LTE_TIMERS:
        return 0.2 + th_min_ms / 2000, th_min_ms
    if traffic == "trace 1":
        return 0.59 - 0.1 * along - th_min_ms / 20_000, 150 + 44 * along
    if traffic == "trace 2":
        return 0.96 - 0.25 * along - th_min_ms / 20_000, 124 + 50 * along
    return 0.45, 24 + 50 * along


def verdicts(figures, rmse_ms):
    rows = []
    for traffic in ("trace 1", "trace 2", "λ = 1/20", "λ = 1"):
        for each in settings([*READINGS, *LTE_TIMERS]):
            efficiency, delay = map(float, figures(traffic, each.policy, each.th_min_ms, each.t_on_ms))
            values = {"efficiency": efficiency, "delay_ms": delay, "eq10_delay_ms": delay}
            rows.append({"traffic": traffic, **each._asdict(), **values})
    rmse = pl.DataFrame(
        {"traffic": traffic, "predictor": name, "first_ms": value, "best_ms": value}
        for traffic in ("trace 1", "trace 2")
        for name, value in (rmse_ms | {"zero": 1.0}).items()
    )
    return {claim.text: claim.verdict for claim in judge_claims(rmse, pl.DataFrame(rows))}


def test_the_papers_own_figures_hold():
    assert set(verdicts(as_in_the_paper, {"causal": 5.0, "literal": 5.0}).values()) == {HOLDS}


def test_nothing_holds_when_all_policies_are_alike_and_poor():
    assert set(verdicts(lambda *_: (0.3, 400), {"causal": 14.0, "literal": 14.0}).values()) == {FAILS}


def test_a_claim_that_one_reading_meets_depends_on_the_reading():
    found = verdicts(as_in_the_paper, {"causal": 5.0, "literal": 11.5})
    assert found["RMSE on the first test window, trace 1"] == HOLDS
    assert found["RMSE on the first test window, trace 2"] == DEPENDS


def test_a_trend_that_one_trace_reverses_does_not_hold():
    def reversed_on_trace_2(traffic, policy, th_min_ms, t_on_ms):
        return as_in_the_paper(traffic, policy, th_min_ms, 161 - t_on_ms if traffic == "trace 2" else t_on_ms)

    assert verdicts(reversed_on_trace_2, {"causal": 5.0, "literal": 5.0})["Delay as T_ON grows"] == FAILS


def test_the_papers_contradiction_is_worked_out():
    assert "T_DY = 220 ms, for which Eq. 8 cannot exceed 73.3%" in inconsistency()
