"""The keywords that every job takes, and the set-up that they make."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict, Unpack, cast

from aidrx._checks import check_range
from aidrx._files import PathLike
from aidrx.exporters.gnb_settings import kind_of, read_settings
from aidrx.policies.baseline import Fixed, reference_baseline
from aidrx.policies.cdrx import Cdrx
from aidrx.radio.cell import Cell
from aidrx.radio.cell_file import CellLike, cell_files, load_cell
from aidrx.radio.gnb import RELEASES, Gnb, GnbKind
from aidrx.radio.qos import Target
from aidrx.radio.srsran_file import describes_cell
from aidrx.scoring.setup import Setup
from aidrx.trace import Trace


class Conditions(TypedDict, total=False):
    cell: CellLike | None
    """A preset's name, a file or a `Cell`. By default the gNB's, which for `nr` is `fr1`."""
    speed_kmh: float | None
    five_qi: int | None
    """By default 9."""
    target: Target | None
    """For setting parts of the target directly."""
    baseline: Fixed | PathLike | None
    """The settings in use today: a policy, "160/100/8", "none" or a gNB's file. By default 3GPP's reference."""
    gnb: GnbKind | None
    """What advice must run on. By default the one that `cell` or `baseline` belongs to, or else `nr`."""
    release: int | None
    """The latest 3GPP release whose DRX features it has. By default 15."""
    seed: int


def setup_for(**conditions: Unpack[Conditions]) -> Setup:
    if unknown := conditions.keys() - Conditions.__annotations__.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}")
    target = conditions.get("target") or Target()
    if (five_qi := conditions.get("five_qi")) is not None:
        target = replace(target, five_qi=five_qi)
    seed = conditions.get("seed", 0)
    check_range("seed", seed, 0, 2**53, whole=True)
    gnb, cell = _gnb_and_cell(conditions)
    baseline = conditions.get("baseline")
    if baseline is None:
        baseline = reference_baseline(target.radio_budget_ms)
    elif not isinstance(baseline, Fixed):
        baseline = read_settings(baseline, cell)
    if isinstance(baseline, Cdrx):
        baseline.check(cell)
    return Setup(
        cell=cell, target=target, baseline=replace(baseline, name="baseline"), gnb=gnb, seed=int(seed)
    )


def files_of(conditions: Conditions) -> list[PathLike]:
    """The files that these conditions may be read from, which no output may replace."""
    cell, baseline = conditions.get("cell"), conditions.get("baseline")
    return [
        *(cell_files(cell) if isinstance(cell, str | os.PathLike) else ()),
        *([baseline] if isinstance(baseline, str | os.PathLike) else ()),
    ]


def _gnb_and_cell(conditions: Conditions) -> tuple[Gnb, Cell]:
    """Whichever of the two is not given follows from the other, or from the baseline's file."""
    named, baseline, release = conditions.get("cell"), conditions.get("baseline"), conditions.get("release")
    release = RELEASES[0] if release is None else release
    if named is None and kind_of(baseline) == "srsran" and describes_cell(cast(PathLike, baseline)):
        named = cast(PathLike, baseline)
    cell, kind = None if named is None else load_cell(named), conditions.get("gnb")
    if kind is None and cell and cell.technology == "lte":
        kind = "oai-lte"
    elif kind is None and release == RELEASES[0]:
        kind = "srsran" if cell and cell.harq_rtt_symbols == 0 else kind_of(baseline)
    gnb = Gnb(kind=kind or "nr", release=release)
    return gnb, load_cell(gnb.running(cell or gnb.default_cell), speed_kmh=conditions.get("speed_kmh"))


def unseen_chains(setup: Setup, traces: Sequence[Trace]) -> list[str]:
    """A note for request-response traffic in which no chain of requests can be seen."""
    if (
        setup.target.interactive
        or setup.target.mean_delay_ms
        or max(each.held_share for each in traces) < 0.5
    ):
        return []
    return [
        "The target allows each round trip some delay. If this is page loads, where waits add up, use --interactive."
    ]
