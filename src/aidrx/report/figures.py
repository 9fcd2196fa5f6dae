"""The charts of a result, but for its timeline."""

import math
from collections import Counter
from itertools import cycle, product
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from aidrx.engine.attribution import NO_TRAFFIC, Attribution, FlowCost, attribute, lumped
from aidrx.engine.contract import needs
from aidrx.report.activity import Activity, lanes_of
from aidrx.report.labels import Place, place_labels
from aidrx.report.page import Figure
from aidrx.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PINK,
    RED,
    SKY,
    WIDTH,
    Chart,
    coloured,
    log_axis,
)
from aidrx.scoring.score import Entry
from aidrx.summary.summary import Summary
from aidrx.summary.wording import printable, short_unit

TOP_FLOWS = 8
_HEIGHT, _HALF_WIDTH = 340, 380
_LEAST = 0.01  # a logarithmic axis cannot show 0
_FRONT = "Best fixed settings"
_FRONT_REACH = (
    3  # times the longest delay of interest; further out, the front would only squeeze the policies
)
_POINT_TIP = [
    alt.Tooltip("settings:N", title="Settings"),
    alt.Tooltip("power:Q", title="Power", format=",.2f"),
    alt.Tooltip("delay_ms:Q", title="Mean delay (ms)", format=",.1f"),
]
_KINDS = {
    "Recommended": GREEN,
    "This run": GREEN,
    "Meets the target": BLUE,
    "Misses the target": RED,
    "Fails a check": ORANGE,
    "Yardstick": INK,
    "For comparison": GREY,
    _FRONT: PALE,
}


def _names(entries: list[Entry]) -> list[str]:
    """Long names are cut, and a chart would merge two that then read the same."""
    seen, names = Counter[str](), []
    for name in (printable(entry.name, 28) for entry in entries):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _kind(summary: Summary, entry: Entry) -> str:
    if summary.limits is None:
        return "This run" if entry.name == summary.focus else "For comparison"
    if entry.name == summary.focus and summary.advised:
        return "Recommended"
    if entry.yardstick:
        return "Yardstick"
    return "Misses the target" if entry.misses else "Meets the target" if entry.sound else "Fails a check"


def _range(values: list[float], room: float) -> tuple[float, float]:
    low, high = max(min(values), _LEAST), max(*values, _LEAST)
    margin = max((high / low) ** room, 1.25)
    return low / margin, high * margin


def _along(value: float, span: tuple[float, float]) -> float:
    return math.log(max(value, _LEAST) / span[0]) / math.log(span[1] / span[0])


def power_delay(summary: Summary) -> Figure | None:
    if not summary.entries[0].score.figures.dl_delay_ms.packets:
        return None
    runs = summary.entries
    policies = _policy_rows(summary, runs)
    bounds = [] if summary.bound_power is None else [summary.bound_power]
    limits = (
        None if summary.class_limits else summary.limits
    )  # no one limit is for the mean of several classes
    delays_ms = [*policies["delay_ms"], *([limits.mean_delay_ms] if limits else [])]
    front = [point for point in summary.front if point.mean_delay_ms <= _FRONT_REACH * max(delays_ms)]
    x_span = _range([*delays_ms, *(point.mean_delay_ms for point in front)], 0.08)
    powers = [*(point.mean_power for point in (*runs, *front)), *bounds]
    y_span = _range(powers, 0.1)
    x = alt.X("delay_ms:Q", title="Mean downlink delay (ms)", **log_axis(*x_span))
    y = alt.Y("power:Q", title=f"Mean power ({short_unit(summary.setup.cell)})", **log_axis(*y_span))
    kinds = {*policies["kind"], *([_FRONT] if front else [])}
    legend = {kind: colour for kind, colour in _KINDS.items() if kind in kinds}
    channels = x, y, coloured("kind", legend)

    layers = _limits(limits.mean_delay_ms, bounds, x_span, x, y) if limits else []
    if front:
        rows = pl.DataFrame(
            {
                "delay_ms": point.mean_delay_ms,
                "power": point.mean_power,
                "settings": point.policy.describe(),
                "kind": _FRONT,
            }
            for point in front
        )
        line = alt.Chart(rows).encode(*channels)
        layers += [
            line.mark_line(strokeWidth=2),
            line.mark_circle(size=26, opacity=1).encode(tooltip=_POINT_TIP),
        ]
    spots = [
        (_along(delay, x_span), _along(power, y_span))
        for delay, power in policies["delay_ms", "power"].rows()
    ]
    places = pl.DataFrame(place_labels(policies["policy"].to_list(), spots, _HEIGHT), orient="row")
    layers += _labelled(policies.hstack(places).reverse(), *channels)  # so that the answer is drawn on top

    caption = "Lower and further left is better. Both axes are logarithmic."
    if limits:
        slowdown = ", its slowdown" * bool(
            limits.reference_exchange_ms and limits.target.slowdown_cap is not None
        )
        caption += (
            f" A policy left of the line can still miss the target by its slowest packets{slowdown} or its longest "
            "sleep."
        )
    panel = alt.layer(*layers).properties(width=WIDTH, height=_HEIGHT)
    return Figure(
        name="power-delay", title="Power against delay", caption=caption, panels=[panel], legend=legend
    )


def _policy_rows(summary: Summary, runs: list[Entry]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "policy": name,
            "settings": printable(entry.policy.describe()),
            "needs": needs(entry.policy),
            "delay_ms": entry.mean_delay_ms,
            "power": entry.mean_power,
            "kind": _kind(summary, entry),
        }
        for name, entry in zip(_names(runs), runs, strict=True)
    )


def _limits(
    target_ms: float, bounds: list[float], x_span: tuple[float, float], x: Any, y: Any
) -> list[Chart]:
    """The target, and any bound, which holds only up to the target."""
    target = alt.Chart(pl.DataFrame({"delay_ms": [float(target_ms)], "end": x_span[1]})).encode(x)
    layers = [
        target.mark_rect(color=RED, opacity=0.05).encode(x2="end:Q"),
        target.mark_rule(color=RED, strokeDash=[5, 4]),
        target.mark_text(text=f"Target {round(target_ms, 1):,g} ms", y=10, dx=-6, align="right", color=RED),
    ]
    for bound in bounds:
        line = alt.Chart(pl.DataFrame({"power": [bound], "delay_ms": x_span[0], "end": target_ms})).encode(
            x, y
        )
        layers += [
            line.mark_rule(color=INK, strokeDash=[2, 3]).encode(x2="end:Q"),
            line.mark_text(text="bound: none can use less", dx=6, dy=10, align="left", color=GREY),
        ]
    return layers


def _labelled(rows: pl.DataFrame, x: Any, y: Any, colour: Any) -> list[Chart]:
    base = alt.Chart(rows).encode(x, y)
    text: dict[str, Any] = {name: alt.ExprRef(f"datum.{name}") for name in Place._fields}
    text["fontWeight"] = alt.ExprRef("test(/^(Recommended|This run)$/, datum.kind) ? 'bold' : 'normal'")
    shape = alt.ExprRef("datum.kind == 'Misses the target' ? 'triangle-up' : 'circle'")
    tooltip = [alt.Tooltip("policy:N", title="Policy"), *_POINT_TIP, alt.Tooltip("needs:N", title="Needs")]
    return [
        base.mark_text(stroke="white", strokeWidth=4, strokeJoin="round", aria=False, **text).encode(
            text="policy:N"
        ),
        base.mark_point(filled=True, opacity=1, size=150, stroke="white", strokeWidth=1, shape=shape).encode(
            colour, tooltip=tooltip
        ),
        base.mark_text(**text).encode(text="policy:N"),
    ]


def _later_than(delay_ns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the delays in ms, closer together in the tail, and the share of packets that have that or more."""
    count = len(delay_ns)
    slower = np.concatenate([np.linspace(1, count, 60), np.geomspace(1, count, 90)]).round().astype(np.int64)
    ordered = np.sort(delay_ns)
    delays = np.unique(ordered[count - slower])
    return delays / 1e6, 1 - np.searchsorted(ordered, delays) / count


def delays(summary: Summary) -> Figure | None:
    runs = summary.entries
    others = cycle((BLUE, ORANGE, PINK, SKY, RED, INK, GREY, "#7a4fb5", "#8c6d31"))
    legend = {name: next(others) if n else GREEN for n, name in enumerate(_names(runs))}
    panels, services = [], summary.setup.services
    for service, (title, direction) in product(services, (("Downlink", "dl"), ("Uplink", "ul"))):
        budget_ms, allowed = service.target.radio_budget_ms, 1 - service.target.required_share
        title += f" of 5QI {service.target.five_qi}" * bool(summary.setup.classes)
        parts = []
        for name, entry in reversed(list(zip(legend, runs, strict=True))):
            if len(delay_ns := service.part_of(entry.score.run).delays_ns(direction == "ul")):
                delay_ms, share = _later_than(delay_ns)
                width = 3.0 if entry.name == summary.focus else 1.5
                parts.append(
                    pl.DataFrame({"policy": name, "delay_ms": delay_ms, "share": share, "width": width})
                )
        if not parts:
            continue
        rows = pl.concat(parts)
        x_span = _range([*rows["delay_ms"].sort()[[0, -1]], budget_ms], 0.04)
        x = alt.X("delay_ms:Q", title="Delay (ms)", **log_axis(*x_span))
        least = min(10.0 ** math.floor(math.log10(rows["share"].to_numpy().min())), 0.01)
        y = alt.Y(
            "share:Q",
            title="Packets at least this late",
            scale=alt.Scale(type="log", domain=[least, 1]),
            axis=alt.Axis(values=[10.0**-n for n in range(9) if 10.0**-n >= least], format="~p"),
        )
        tooltip = [
            "policy:N",
            alt.Tooltip("delay_ms:Q", format=",.1f"),
            alt.Tooltip("share:Q", format=".2~p"),
        ]
        curves = (
            alt.Chart(rows)
            .mark_line(interpolate="step-before", strokeWidth=alt.ExprRef("datum.width"))
            .encode(x, y, coloured("policy", legend), tooltip=tooltip)
        )
        limit = alt.Chart(
            pl.DataFrame(
                {"delay_ms": [float(budget_ms)], "end": x_span[1], "share": max(allowed, least), "all": 1}
            )
        )
        marks = [
            limit.mark_rect(color=RED, opacity=0.12).encode(x, y, x2="end:Q", y2="all:Q"),
            limit.mark_rule(color=RED, strokeDash=[5, 4]).encode(x),
            limit.mark_text(text=f"Budget {budget_ms:g} ms", y=-8, align="right", color=RED).encode(x),
        ]
        panels.append(alt.layer(*marks, curves).properties(title=title, width=_HALF_WIDTH, height=240))
    shares = {f"over {(1 - each.target.required_share) * 100:.4g}%" for each in services}
    late = shares.pop() if len(shares) == 1 else "too many"
    caption = f"A curve that enters the shaded corner has {late} of its packets beyond the budget."
    if any(entry.score.offsets > 1 for entry in runs):
        caption += " A fixed setting is shown at its worst offset."
    if not panels:
        return None
    return Figure(name="delays", title="How long packets wait", caption=caption, panels=panels, legend=legend)


def energy(summary: Summary) -> Figure:
    runs = sorted(summary.entries, key=lambda entry: entry.mean_power)
    names = _names(runs)
    lanes = lanes_of(summary.setup.cell.power)
    rows = pl.DataFrame(
        {
            "policy": name,
            "state": lane.name,
            "order": order,
            "power": float(sum(entry.score.figures.power_by_state[state] for state in lane.states)),
            "time": float(sum(entry.score.figures.time_share[state] for state in lane.states)),
        }
        for name, entry in zip(names, runs, strict=True)
        for order, lane in enumerate(lanes)
    ).filter(pl.col("time") > 0)
    legend = {lane.name: lane.colour for lane in lanes if lane.name in rows["state"]}
    bars = (
        alt.Chart(rows, width=_HALF_WIDTH, height=26 * len(runs))
        .mark_bar(height=17)
        .encode(
            alt.Y(
                "policy:N",
                title=None,
                scale=alt.Scale(domain=names),
                axis=alt.Axis(ticks=False, labelLimit=110, labelPadding=6),
            ),
            coloured("state", legend),
            order="order:Q",
            tooltip=[
                alt.Tooltip("policy:N", title="Policy"),
                alt.Tooltip("state:N", title="State"),
                alt.Tooltip("power:Q", title="Part of the mean power", format=",.2f"),
                alt.Tooltip("time:Q", title="Share of the time", format=".2%"),
            ],
        )
    )
    ticks = alt.Axis(tickCount=5)
    return Figure(
        name="energy",
        title="Energy by state",
        caption="A sleep includes its transitions. Upkeep is tracking, measurements, beam training and reconnecting.",
        panels=[
            bars.encode(alt.X("power:Q", title=f"Mean power ({short_unit(summary.setup.cell)})", axis=ticks)),
            bars.encode(
                alt.X("power:Q", title="Share of the policy's energy", stack="normalize", axis=ticks)
            ),
        ],
        legend=legend,
    )


def flow_shares(attribution: Attribution) -> pl.DataFrame:
    """The flows that cause the most energy or wake-ups, then the rest as one, then what no flow causes."""
    every = attribution.flows
    wakers = sorted(range(len(every)), key=lambda rank: -every[rank].wake_ups)[: TOP_FLOWS // 2]
    listed = {*range(TOP_FLOWS), *(rank for rank in wakers if every[rank].wake_ups)}
    top = [cost for rank, cost in enumerate(every) if rank in listed]
    rest = [cost for rank, cost in enumerate(every) if rank not in listed]
    rows = [
        cost._replace(flow=printable(cost.flow, 80)) for cost in (*top, *lumped(rest), attribution.no_traffic)
    ]
    return pl.DataFrame(rows, schema=FlowCost._fields, orient="row").select(
        "flow",
        "packets",
        "wake_ups",
        energy_share=pl.col("share").clip(0),
        wake_ups_share=(pl.col("wake_ups") / pl.col("wake_ups").sum()).fill_nan(0),
    )


def flows(activity: Activity, name: str) -> Figure:
    rows = (
        flow_shares(attribute(activity.result))
        .with_row_index("row")
        .with_columns(traffic=pl.col("packets") > 0)
    )
    panels = []
    for column, title in (
        ("energy_share", "Share of the energy"),
        ("wake_ups_share", "Share of the wake-ups"),
    ):
        base = alt.Chart(rows).encode(alt.Y("row:O", axis=None))
        shares = base.encode(
            alt.X(
                f"{column}:Q",
                axis=None,
                scale=alt.Scale(domain=[0, max(rows[column].to_numpy().max(), _LEAST) * 1.18]),
            ),
            tooltip=[
                alt.Tooltip("flow:N", title="Flow"),
                alt.Tooltip("packets:Q", title="Packets", format=","),
                alt.Tooltip("wake_ups:Q", title="Wake-ups", format=","),
            ],
        )
        layers = [
            shares.mark_bar(height=10, yOffset=8, color=alt.ExprRef(f"datum.traffic ? '{BLUE}' : '{PALE}'")),
            shares.mark_text(align="left", dx=5, dy=8, color=GREY).encode(
                text=alt.Text(f"{column}:Q", format=".1%")
            ),
            base.mark_text(align="left", x=0, dy=-6, limit=340).encode(text="flow:N"),
        ]
        panels.append(alt.layer(*layers).properties(title=title, width=_HALF_WIDTH, height=34 * len(rows)))
    caption = (
        "Each flow is charged what its packets and their tails add to a run with no traffic. A wake-up goes to the "
        f"first packet that it delivers, and those that deliver none stand under '{NO_TRAFFIC.lower()}'."
    )
    if activity.result.trace.flow is None:
        caption += " This trace has no addresses or app names, so all of it is one flow."
    title = f"Flows under {printable(name)}"
    return Figure(name="flows", title=title, caption=caption, panels=panels)
