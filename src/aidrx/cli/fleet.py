"""`aidrx fleet`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from aidrx.cli.conditions import ConditionFlags, FiveQiOf, patterns_of
from aidrx.cli.output import Force, Json, Workers, complain, progress_bars, show, show_json
from aidrx.cli.reading import Reading
from aidrx.cli.reporting import check_outputs

if TYPE_CHECKING:
    from rich.console import RenderableType

    from aidrx.fleet import DeviceResult, Fleet

INCOMPLETE = 3
"""The exit code when there is a plan, but some input is not in it."""
_LISTED = 30
_DEVICE_COLUMNS = ("Device", "5QI", "Use", "Status", "Power", "Change", "Delay/ limit", "Slowdown", "Target")


def fleet(
    *traces: str,
    profiles: int = 3,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    five_qi_of: FiveQiOf = None,
    workers: Workers = None,
    scheduler: str | None = None,
    state: Path | None = None,
    fresh: bool = False,
    force: Force = False,
    json: Json = False,
    conditions: ConditionFlags = ConditionFlags(),
    reading: Reading = Reading(),
) -> None:
    """Find the few settings that best serve many devices.

    They are chosen on the first half of each capture, and scored on the second. A run that is stopped resumes by
    itself. The exit code is 3 if some input could not be used. For example:

    `aidrx fleet captures/ --profiles 2 --5qi-of calls=2 -o devices.csv`

    Parameters
    ----------
    traces
        Captures, tables, or folders of them. A core capture gives one device for each UE.
    profiles
        The most settings to use beside the baseline.
    output
        Write one row for each device here, as .csv, .parquet or .json.
    five_qi_of
        PATTERN=N: the 5QI of devices whose file, folder or address matches. It can be repeated.
    scheduler
        Run the jobs on the Dask cluster at this address, such as tcp://10.0.0.5:8786.
    state
        Save finished work in this folder, and not in the user's cache.
    fresh
        Reuse no saved work.
    """
    from aidrx._tables import write_table
    from aidrx.fleet import plan_fleet
    from aidrx.fleet.inputs import find_inputs

    if output:
        check_outputs({"table": [output]}, [*find_inputs(traces).paths, *conditions.inputs()], force)
    with progress_bars():
        plan = plan_fleet(
            traces,
            profiles=profiles,
            five_qi_of=patterns_of(five_qi_of),
            workers=workers,
            scheduler=scheduler,
            state=state,
            fresh=fresh,
            reading=reading.options(),
            **conditions.keywords(),
        )
    _warn(plan)
    if output:
        write_table(plan.table(), output, force=force)
    if json:
        show_json(plan.to_dict())
    else:
        show(*_view(plan))
    if plan.failures:
        sys.stdout.flush()
        sys.exit(INCOMPLETE)


def _warn(plan: "Fleet") -> None:
    notes = [f"{each.device.file}: {note}" for each in plan.devices for note in each.device.notes]
    notes = [*(f"skipped {each.name}: {each.reason}" for each in plan.skipped), *dict.fromkeys(notes)]
    for note in notes[:_LISTED]:
        complain(f"note: {note}")
    if len(notes) > _LISTED:
        complain(f"note: --json has {len(notes) - _LISTED:,} more notes")
    if plan.jobs_reused:
        complain(
            f"note: resumed: {plan.jobs_reused:,} of {plan.jobs_reused + plan.jobs_done:,} jobs were already done"
        )
    if plan.unsaved:
        complain(f"note: this run could not have resumed: {plan.unsaved}. --state names another folder")
    for failure in plan.failures:
        complain(f"warning: left out: {failure}")


def _device_row(each: "DeviceResult") -> list[str]:
    from aidrx.summary.wording import change, slowdown_cell

    use = str(each.profile) if each.profile else "baseline"
    row = [each.name, str(each.five_qi), use, each.status]
    if not (each.advised and each.baseline and each.target):
        return [*row, *[""] * 5]
    return [
        *row,
        f"{each.advised.mean_power:,.2f}",
        change(each.saving or 0) if each.profile else "",
        f"{each.advised.mean_delay_ms:,.1f}/{each.target['mean_delay_ms']:,.1f}",
        slowdown_cell(each.advised.slowdown),
        "UNSAFE"
        if each.advised.unsafe
        else "MISSED"
        if each.advised.misses
        else "FAILED"
        if each.advised.faults
        else "met",
    ]


def _view(plan: "Fleet") -> list["RenderableType"]:
    from aidrx.cli.terminal import laid_out
    from aidrx.fleet.result import REASONS
    from aidrx.readers.packets import counted
    from aidrx.summary.blocks import Table
    from aidrx.summary.side_effects import side_effect_table
    from aidrx.summary.tables import SLOWDOWN_MEANS
    from aidrx.summary.verdicts import loads_checked
    from aidrx.summary.wording import change, drain_sentence, power_unit, replay_note, slowdown_cell

    setup, totals, many = plan.setup, plan.totals, len(plan.devices) > _LISTED
    listed = (sorted(plan.devices, key=lambda each: bool(each.profile)) if many else plan.devices)[:_LISTED]
    devices = Table(headers=_DEVICE_COLUMNS, rows=[*map(_device_row, listed)], prose=(0, 2, 3, 8))
    rows, texts, effects = [], [], list[Table]()
    for profile in plan.profiles:
        own = plan.totals_of(profile)
        figures = f"{own.devices:,}", f"{own.planned_meets_target:,}", change(own.planned_saving)
        rows.append(
            [str(profile.number), profile.policy.describe(), *figures, slowdown_cell(own.planned_slowdown)]
        )
        if plan.users_of(profile):
            texts += [f"Profile {profile.number} ({plan.format}):", "", profile.text]
            effects.append(
                side_effect_table(
                    plan.side_effects_of(profile),
                    f"profile {profile.number}",
                    open_loop=setup.open_loop,
                    explained=not effects,
                )
            )
    profiles = Table(
        headers=("Profile", "Setting", "Chosen for", "Target met", "Change", "Slowdown"),
        rows=rows,
        prose=(0, 1),
    )
    statuses = [each.status for each in plan.devices]
    summary = (
        f"Power is in {power_unit(setup.cell)}, and delay is downlink, in ms. The devices' powers sum to "
        f"{totals.power:,.2f}, against {totals.baseline_power:,.2f} under the baseline. With a setting of its own for "
        f"each, they would sum to {totals.own_power:,.2f}, and {totals.own_meets_target:,} would meet the target."
    )
    if drain := drain_sentence(setup.cell, totals.mean_power, "On the mean device, the"):
        summary += f" {drain}"
    if totals.slowdown is not None:
        summary += f" {SLOWDOWN_MEANS}" + " A profile's is that of its worst device." * bool(rows)
    return [
        f"{counted(totals.devices, 'device')}, for {setup.gnb.kind}, Rel-{setup.gnb.release}, in cell "
        f"{setup.cell.name}. Profiles are chosen on the first half of each capture; all figures are for the second."
        f"{replay_note(setup.open_loop)}",
        "",
        *texts,
        *laid_out(devices.without_empty("Slowdown")),
        *([f"These are {_LISTED}, with those that keep the baseline first. -o writes all."] if many else []),
        *(
            f"  {status} ({statuses.count(status):,}): {reason}"
            for status, reason in REASONS.items()
            if status in statuses
        ),
        *(laid_out(profiles.without_empty("Slowdown")) if plan.profiles else [""]),
        *([summary] if totals.scored else []),
        loads_checked(setup),
        *plan.notes,
        *(part for table in effects for part in laid_out(table)),
        "",
        plan.verdict,
    ]
