"""The page of a result: the answer first, and then the evidence."""

import shlex
from collections.abc import Sequence

from aidrx.engine.figures import SILENCE_MS
from aidrx.engine.result import needs
from aidrx.jobs.comparison import Entry
from aidrx.report import figures, timeline
from aidrx.report.commands import equivalent_command
from aidrx.report.page import Block, Cell, Code, Page, Points, Section, Table, printable
from aidrx.report.subject import Subject
from aidrx.tuning.advice import CONFIDENCE

_TITLES = {"simulate": "One DRX policy", "compare": "DRX policies compared", "tune": "DRX settings tuned"}
_COLUMNS = (
    "Policy",
    "Power",
    "Change",
    "Asleep",
    "Mean delay",
    "98% delay",
    "After silence",
    "Target",
    "Needs",
)


def _change(subject: Subject, entry: Entry) -> str:
    return _signed(entry.mean_power / (subject.reference.mean_power or 1) - 1)


def _signed(change: float) -> str:
    return f"{change:+.0%}".replace("-", "\N{MINUS SIGN}") if round(change, 2) else "0%"


def _key_figures(subject: Subject) -> list[tuple[str, Cell]]:
    focus, reference = subject.focus, subject.reference
    ours, theirs, name = focus.score.figures, reference.score.figures, printable(reference.name)
    power = f"{focus.mean_power:,.2f}"
    if held := subject.held_out:
        note = f"{CONFIDENCE:.0%} interval {_signed(-held.saving_high)} to {_signed(-held.saving_low)}"
        shown = [("Power on held-out traffic", Cell(_signed(-held.saving), note))]
        note = f"on the traffic tuned on: {focus.score.mean_delay_ms:,.1f} ms"
        shown.append(("Mean delay on held-out traffic", Cell(f"{held.mean_delay_ms:,.1f} ms", note)))
    elif focus is reference:
        shown = [("Mean power", Cell(power, figures.power_title(subject)))]
    else:
        note = f"{power} against {reference.mean_power:,.2f}, in {figures.power_title(subject)}"
        shown = [(f"Power against {name}", Cell(_change(subject, focus), note))]
    for label, key in (
        ("Mean downlink delay", "dl_delay_ms"),
        ("Delay after silence", "first_packet_delay_ms"),
    ):
        if ours[key]["packets"] and not (held if key == "dl_delay_ms" else subject.pooled):
            note = "" if focus is reference else f"{name}: {theirs[key]['mean']:,.1f} ms"
            shown.append((label, Cell(f"{ours[key]['mean']:,.1f} ms", note)))
    target = subject.setup.target
    needed = min(subject.goal.dl_share, subject.goal.ul_share) if subject.goal else None
    note = f"{_share(needed)} needed each way" if needed else "in the worse direction"
    return [
        *shown,
        (f"Packets within {target.radio_budget_ms:g} ms", Cell(_share(ours["within_budget"]), note)),
    ]


def _share(share: float) -> str:
    """Never rounded up to all.

    >>> _share(0.98), _share(0.99999), _share(1)
    ('98%', '99.9%', '100%')
    """
    return f"{round(100 * share, 1) if share == 1 else min(round(100 * share, 1), 99.9):g}%"


def _policy_row(subject: Subject, entry: Entry) -> dict[str, str | Cell]:
    """Its cells by column. Those that it has no figure for are left out."""
    policy, values = entry.score.policy, entry.score.figures
    row: dict[str, str | Cell] = {
        "Policy": Cell(
            printable(entry.name), "" if policy.describe() == entry.name else printable(policy.describe())
        ),
        "Power": f"{entry.mean_power:,.2f}",
        "Change": "" if entry is subject.reference else _change(subject, entry),
        "Needs": "yardstick"
        if entry.yardstick
        else "no release"
        if policy.release is None
        else needs(policy),
    }
    if entry.score.worst is None:
        return row
    dl, first = values["dl_delay_ms"], values["first_packet_delay_ms"]
    delays = [("Mean delay", dl, "mean")]
    if not subject.pooled:
        row["Asleep"] = f"{values['sleep_fraction']:.1%}"
        delays += [("98% delay", dl, "p98"), ("After silence", first, "mean")]
    row |= {column: f"{of[key]:,.1f}" for column, of, key in delays if of["packets"]}
    if subject.goal:
        row["Target"] = (
            Cell("missed", "; ".join(entry.misses), "bad") if entry.misses else Cell("met", mark="good")
        )
    return row


def _policies(subject: Subject) -> Table:
    rows = [_policy_row(subject, entry) for entry in subject.entries]
    headers = [column for column in _COLUMNS if any(row.get(column) for row in rows)]
    caption = (
        f"Power is in {figures.power_title(subject)}, and its change is from {printable(subject.reference.name)}. "
        "Delays are downlink, in ms."
    )
    if "After silence" in headers:
        caption += f" 'After silence' is the mean for the first packet after {SILENCE_MS} ms of none: what people feel."
    if any(entry.yardstick for entry in subject.entries):
        caption += " A yardstick has seen the scored traffic, so it measures the others and cannot be used."
    return Table(
        headers=headers,
        rows=[[row.get(column, "") for column in headers] for row in rows],
        prose=tuple(n for n, column in enumerate(headers) if column in ("Policy", "Target", "Needs")),
        highlight=next(n for n, entry in enumerate(subject.entries) if entry is subject.focus),
        caption=caption,
    )


def _waits(subject: Subject) -> list[Block]:
    rows: list[list[str | Cell]] = [
        [
            Cell(wait.flow, "uplink" if wait.uplink else "downlink"),
            Cell(
                f"{wait.delay_ms:,.1f} ms",
                mark="bad" if wait.delay_ms > subject.activity.result.budget_ms else "",
            ),
            Cell(f"{wait.released_s:,.3f} s", span_s=timeline.span_around(wait)),
            Cell(wait.cause, ", ".join(f"{name} {part:,.1f} ms" for name, part in wait.parts_ms.items())),
        ]
        for wait in subject.activity.longest_waits()
    ]
    table = Table(
        headers=["Longest waits", "Delay", "Show", "Why"],
        rows=rows,
        prose=(0, 3),
        caption="Of packets that waited at the same time, only the slowest is listed.",
    )
    return [table] if rows else []


def _assumptions(subject: Subject) -> Points:
    cell, power, scored = subject.setup.cell, subject.setup.cell.power, subject.focus.score.run.trace
    items = []
    if goal := subject.goal:
        items.append(
            f"The target (5QI {goal.five_qi}): {_share(goal.dl_share)} of downlink and "
            f"{_share(goal.ul_share)} of uplink packets within {goal.budget_ms:g} ms, a mean downlink delay of "
            f"at most {goal.mean_delay_ms:,.1f} ms, and no sleep over {goal.max_sleep_ms:g} ms."
        )
    errors = (
        f"{cell.error_rate:.0%} of first transmissions fail, and are sent again after {cell.harq_turnaround_ms:g} ms"
        if cell.error_rate
        else "No transmission fails"
    )
    items.append(
        f"The cell ({printable(cell.name)}): slots of {cell.slot_ms:g} ms in the pattern {cell.pattern}, "
        f"{cell.dl_mbps:,.0f} Mbit/s down and {cell.ul_mbps:,.0f} up. A scheduling request can be sent every "
        f"{cell.request_period_ms or cell.slot_ms:g} ms, and is granted {cell.grant_delay_ms:g} ms later. {errors}."
    )
    if beams := cell.beams:
        items.append(
            f"It has {beams.gnb_beams} x {beams.ue_beams} beam pairs, which at {beams.speed_kmh:g} km/h fall "
            f"out of line in {beams.misalignment:.0%} of all 100 ms periods."
        )
    items += [
        f"Power is the modem's alone, estimated by the model of TR 38.840 8.1 in {figures.power_title(subject)}: deep "
        f"sleep {power.deep_sleep:g}, light sleep {power.light_sleep:g}, micro sleep {power.micro_sleep:g}, listening "
        f"{power.pdcch_only:g}, receiving {power.pdcch_pdsch:g}, sending {power.uplink:g}. Transitions are included.",
        f"Delay runs from a packet's arrival to the end of the slot that completes it. {scored.held_share:.0%} of the "
        "uplink is replies, which are held until what they answer is delivered. Beyond that, senders do not react to "
        "delay, and the UE is alone in its cell.",
    ]
    if (offsets := max(len(entry.score.powers) for entry in subject.runs)) > 1:
        items.append(
            f"The gNB picks each UE's offset, so a fixed setting is run at up to {offsets} of them. Power and "
            "mean delay are averages; the 98% delay and the share within the budget are the worst offset's."
        )
    for trace in subject.traces:
        origin = trace.origin
        left_out = [f"{count:,} {reason}" for reason, count in origin.left_out.items() if count]
        notes = [*origin.notes, *([f"Left out: {'; '.join(left_out)}."] if left_out else [])]
        items += [printable(f"{origin.name}: {note}", 600) for note in notes]
    return Points(
        [
            *items,
            f"Errors and beam events follow from seed {subject.setup.seed}, and are the same for every policy.",
        ]
    )


def _page(subject: Subject, lead: Sequence[Block], sections: Sequence[Section] = ()) -> Page:
    packets, duration_s = sum(map(len, subject.traces)), sum(trace.duration_s for trace in subject.traces)
    cell, warnings = printable(subject.setup.cell.name), []
    if any(trace.origin.generated for trace in subject.traces):
        warnings.append("This is generated traffic, not a real capture.")
    if subject.focus.misses:
        warnings.append(
            f"The figures below are of {subject.focus.name}, which has {'; '.join(subject.focus.misses)}."
        )
    elif (
        not subject.goal
        and (within := subject.focus.score.figures["within_budget"]) < subject.setup.target.share
    ):
        warnings.append(f"Only {_share(within)} of one direction's packets are within the delay budget.")
    return Page(
        title=f"{_TITLES[subject.job]} on {subject.names}",
        subject=f"{packets:,} packets in {duration_s:,.1f} s; {subject.scope}; cell {cell}.",
        answer=printable(subject.answer, 1000),
        warnings=warnings,
        figures=_key_figures(subject),
        lead=lead,
        sections=sections,
    )


def summary_page(subject: Subject) -> Page:
    return _page(
        subject, [_policies(subject), *filter(None, [figures.power_delay(subject)]), *subject.settings]
    )


def report_page(subject: Subject, command: Sequence[str] | None) -> Page:
    run, scope = subject.focus.score.run, []
    if len(subject.focus.score.powers) > 1:
        offset_ms = run.policy.settings().get("start_offset_ms", 0)
        scope.append(f"This is the run with a start offset of {offset_ms} ms, which was the worst for delay.")
    repeat = (
        Code(title="To repeat this run", text=shlex.join(command)) if command else equivalent_command(subject)
    )
    name = printable(run.trace.origin.name)
    only = f"From here on, all is from {name}, whose target is the tightest." if subject.pooled else None
    sections: list[tuple[str, list[Block | None]]] = [
        (
            "Policies",
            [
                figures.power_delay(subject),
                _policies(subject),
                Points([printable(each, 1000) for each in subject.remarks]) if subject.remarks else None,
            ],
        ),
        ("Delay and energy", [only, figures.delays(subject), figures.energy(subject)]),
        ("Why packets waited", [*scope, timeline.zoomable(subject.activity), *_waits(subject)]),
        ("What wakes the modem", [figures.flows(subject)]),
        ("Assumptions", [_assumptions(subject), repeat]),
    ]
    return _page(
        subject, subject.settings, [Section(title, [*filter(None, blocks)]) for title, blocks in sections]
    )
