"""Results as text and tables for the terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import RenderableType
from rich.table import Table

from aidrx.cli.output import plain

if TYPE_CHECKING:
    from aidrx.engine.result import Result
    from aidrx.jobs.comparison import Comparison, Entry
    from aidrx.jobs.tuned import Tuning
    from aidrx.radio.cell import Cell
    from aidrx.scoring.setup import Goal
    from aidrx.trace import Trace
    from aidrx.tuning.front import Point


def table_of(*headers: str, left: tuple[int, ...] = (0,)) -> Table:
    """A table whose columns are figures, but for those that are `left`."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column, header in enumerate(headers):
        table.add_column(header, justify="left" if column in left else "right", no_wrap=True)
    return table


def trace_line(trace: "Trace") -> str:
    kind = "Generated traffic, not a real capture: " if trace.origin.generated else ""
    return f"{kind}{trace.origin.name}, {len(trace):,} packets in {trace.duration_s:,.1f} s."


def goal_line(goal: "Goal") -> str:
    return (
        f"Target (5QI {goal.five_qi}{', interactive' * goal.interactive}): "
        f"{min(goal.dl_share, goal.ul_share):.0%} of packets within "
        f"{goal.budget_ms:g} ms, a mean downlink delay of at most {goal.mean_delay_ms:.1f} ms, "
        f"no sleep over {goal.max_sleep_ms:g} ms."
    )


def power_unit(cell: "Cell") -> str:
    if cell.power.unit == "mW":
        return "mW"
    return (
        f"3GPP's relative units (deep sleep {cell.power.deep_sleep:g}, listening {cell.power.pdcch_only:g})"
    )


def result_view(result: "Result") -> list[RenderableType]:
    figures, held = result.to_dict(), result.trace.held_share
    states = table_of("State", "Time", "Power")
    for state, share in figures["time_share"].items():
        if share:
            states.add_row(state, f"{share:.2%}", f"{figures['power_by_state'][state]:.2f}")
    delays = table_of("Delay (ms)", "Packets", "Mean", "Median", "98%", "Worst")
    for label, each in (
        ("downlink", result.dl_delay_ms),
        ("  first after silence", result.first_packet_delay_ms),
        ("uplink", result.ul_delay_ms),
    ):
        if each.packets:
            values = (f"{value:,.1f}" for value in (each.mean, each.p50, each.p98, each.max))
            delays.add_row(label, f"{each.packets:,}", *values)
    part = (
        f" From {figures['start_s']:,.1f} s on; the first half was for learning."
        if result.trace.start_ns
        else ""
    )
    energy = "" if figures["energy_mwh"] is None else f", {figures['energy_mwh']:,.3f} mWh in all"
    return [
        trace_line(result.trace) + part,
        f"{result.policy.name} ({result.policy.describe()}) in cell {result.cell.name}; it needs {figures['needs']}.",
        states,
        delays,
        *[f"{held:.0%} of the uplink is replies, held until what they answer was delivered."] * (held > 0),
        f"Mean power is {result.mean_power:,.2f} in {power_unit(result.cell)}{energy}; the modem sleeps "
        f"{result.sleep_fraction:.1%} of the time, and {result.within_budget:.1%} of packets are within "
        f"{result.budget_ms:g} ms.",
    ]


def _entry_row(comparison: "Comparison", entry: "Entry") -> list[str]:
    figures, release = entry.score.figures, entry.score.policy.release
    first = figures["first_packet_delay_ms"]
    change = "" if entry.name == "baseline" else f"{-comparison.saving(entry):+z.0%}"
    power = [plain(entry.name), f"{entry.mean_power:,.2f}", change]
    if entry.score.worst is None:
        return [*power, *[""] * 5, "yardstick"]
    return [
        *power,
        f"{figures['sleep_fraction']:.1%}",
        f"{entry.score.mean_delay_ms:,.1f}",
        f"{figures['dl_delay_ms']['p98']:,.0f}",
        f"{first['mean']:,.0f}" if first["packets"] else "-",
        "met" if entry.meets_target else "MISSED",
        "yardstick" if entry.yardstick else "research" if release is None else f"Rel-{release}",
    ]


def _energy_line(comparison: "Comparison") -> str | None:
    energies = {entry.name: entry.score.figures["energy_mwh"] for entry in comparison.entries}
    if None in energies.values():
        return None
    return f"Energy in mWh: {', '.join(f'{name} {energy:,.3f}' for name, energy in energies.items())}."


def comparison_view(comparison: "Comparison") -> list[RenderableType]:
    cell, scored = comparison.setup.cell, comparison.trace.halves()[1]
    table = table_of(
        "Policy",
        "Power",
        "Change",
        "Asleep",
        "Delay\nmean",
        "Delay\n98%",
        "After\nquiet",
        "Target",
        "Needs",
        left=(0, 7, 8),
    )
    details = []
    for entry in comparison.entries:
        style = "bold" if entry is comparison.recommended else "dim" if entry.yardstick else None
        table.add_row(*_entry_row(comparison, entry), style=style)
        missed = f". MISSED with {'; '.join(entry.misses)}" if entry.misses else ""
        details.append(f"  {entry.name}: {entry.score.policy.describe()}{missed}")
    remarks = [
        *comparison.notes,
        *comparison.release_lines,
        comparison.rrc_release_line,
        _energy_line(comparison),
        comparison.research_verdict,
    ]
    return [
        trace_line(comparison.trace),
        f"Policies learn on the first half and are scored on the second ({len(scored):,} packets), "
        f"in cell {cell.name}.",
        goal_line(comparison.goal),
        table,
        *details,
        "",
        f"Power is in {power_unit(cell)}, and its change is from the baseline. "
        "Delays are downlink, in ms; 'after quiet' is the mean for the first "
        f"packet after 100 ms of none. {scored.held_share:.0%} of the uplink is replies, held until what they "
        "answer is delivered; beyond that, senders do not react to delay.",
        *([f"The predictor of ai-drx: {comparison.accuracy}"] if comparison.accuracy else []),
        *(remark for remark in remarks if remark),
        "",
        comparison.verdict,
    ]


def _point_row(tuning: "Tuning", label: str, point: "Point") -> list[str]:
    hours = sum(trace.duration_s for trace in tuning.traces) / 3600
    energy = f" ({point.mean_power * hours:,.3f} mWh)" if tuning.setup.cell.power.unit == "mW" else ""
    return [
        label,
        point.policy.describe(),
        f"{point.mean_power:,.2f}{energy}",
        f"{point.mean_power / (tuning.baseline.mean_power or 1) - 1:+.0%}",
        f"{point.mean_delay_ms:,.1f}",
        f"{point.within_budget:.1%}",
        "met" if point.meets_target else "MISSED",
    ]


def tuning_view(tuning: "Tuning") -> list[RenderableType]:
    headers = "", "Setting", "Power", "Against\nbaseline", "Delay\nmean", "Within\nbudget", "Target"
    table, setup = table_of(*headers, left=(0, 1, 6)), tuning.setup
    table.columns[1].no_wrap = False
    for point in tuning.front:
        table.add_row(*_point_row(tuning, "front", point), style="dim")
    table.add_section()
    label = {"change": "advised", "unmet": "nearest"}.get(tuning.outcome, "unproven")
    best = None if tuning.best.policy == tuning.baseline.policy else tuning.best
    for name, each in (("baseline", tuning.baseline), ("unaligned", tuning.unaligned), (label, best)):
        if each:
            table.add_row(
                *_point_row(tuning, name, each), style="bold" if each is tuning.recommended else None
            )
    paste = [f"{tuning.format}:", "", tuning.text] if tuning.text and tuning.outcome == "change" else []
    return [
        *map(trace_line, tuning.traces),
        f"For {setup.gnb.kind}, Rel-{setup.gnb.release}, in cell {setup.cell.name} "
        f"({setup.cell.scs_khz} kHz, slots {setup.cell.pattern}, requests every {setup.cell.request_period_ms:g} ms).",
        goal_line(tuning.goal),
        table,
        f"Power is in {power_unit(setup.cell)}, and delay is downlink, in ms. The front has the least power for each "
        "delay on this very traffic; advice keeps a margin, so that it holds on other traffic.",
        *tuning.notes,
        "",
        *paste,
        tuning.verdict,
    ]
