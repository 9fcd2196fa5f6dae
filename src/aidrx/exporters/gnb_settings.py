"""A fixed setting in the form that a gNB takes it, and back."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from aidrx._files import PathLike, open_output
from aidrx.errors import InputError
from aidrx.exporters import oai, rrc, srsran
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.policies.cdrx import Cdrx, refusal
from aidrx.radio.cell import Cell
from aidrx.radio.gnb import Gnb, GnbKind
from aidrx.radio.srsran_file import SUFFIXES, text_of


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    write: Callable[[Fixed, Cell], str]
    read: Callable[[str, Cell], Fixed]


FORMATS: dict[GnbKind, Format] = {
    "nr": Format("DRX-Config of TS 38.331, as JSON", (".json",), rrc.write, rrc.read),
    "srsran": Format("YAML for srsRAN or OCUDU", SUFFIXES, srsran.write, srsran.read),
    "oai-lte": Format("keys for the component carrier of an OAI eNB", (".conf",), oai.write, oai.read),
}
_TYPED = re.compile(r"(\d+\.?\d*)/(\d+)/(\d*\.?\d+)(?:/(\d+\.?\d*)x(\d+))?")
_NO_DRX = ("none", "off", "always-on")


def kind_of(name: object) -> GnbKind | None:
    """Whose file it is, by the ending of its name."""
    suffix = Path(name).suffix.lower() if isinstance(name, str | Path) else None
    return next((kind for kind, form in FORMATS.items() if suffix in form.suffixes), None)


def objection(policy: Fixed, cell: Cell, gnb: Gnb) -> str | None:
    """Why `policy` must not be written for that gNB, if it must not."""
    if not isinstance(policy, Cdrx):
        return None
    policy.check(cell)
    if policy.strands_ues(cell):
        return f"in the pattern {cell.pattern}, at some offsets its on-duration has no downlink slot"
    return refusal(policy, gnb)


def settings_text(policy: Fixed, cell: Cell, gnb: Gnb) -> str:
    """The text to paste, with HARQ timers that fit the cell.

    >>> from aidrx.radio.gnb import SRSRAN_CELL
    >>> print(settings_text(AlwaysOn(), SRSRAN_CELL, Gnb(kind="srsran")), end="")
    cell_cfg:
      drx:
        long_cycle: 0  # no DRX
    """
    cell = gnb.running(cell)
    if reason := objection(policy, cell, gnb):
        raise InputError(f"will not write {policy.describe()}: {reason}")
    return FORMATS[gnb.kind].write(policy, cell)


def check_settings_name(path: PathLike, gnb: Gnb) -> None:
    """Refuse the name of another gNB's kind of file."""
    target, form = Path(path), FORMATS[gnb.kind]
    if (kind := kind_of(target)) not in (None, gnb.kind):
        raise InputError(
            f"{target} is a name for {FORMATS[kind or gnb.kind].title}, but the gNB is {gnb.kind}: "
            f"add --for {kind}, or end the name with {form.suffixes[0]}"
        )


def write_settings(
    text: str, path: PathLike, gnb: Gnb, inputs: Iterable[PathLike] = (), *, force: bool = False
) -> None:
    check_settings_name(path, gnb)
    with open_output(path, "setting", inputs, force=force) as file:
        file.write(text.encode())


def read_settings(source: PathLike, cell: Cell) -> Fixed:
    """From a gNB's file, or typed in ms as cycle/inactivity/on, with any short cycle after it. "none" is no DRX.

    >>> read_settings("160/100/8/20x4", Cell()).describe()
    'cycle 160, inactivity 100, on 8 ms, short 20 x 4'
    """
    if kind := kind_of(source):
        with text_of(source) as text:
            return FORMATS[kind].read(text, cell)
    typed = str(source).replace(" ", "").lower()
    if typed in _NO_DRX:
        return AlwaysOn()
    if not (match := _TYPED.fullmatch(typed)):
        raise InputError(
            "baseline must be cycle/inactivity/on in ms, such as 160/100/8, or none, or a gNB's .yml, .json or "
            f".conf file, not {str(source)!r}"
        )
    cycle, inactivity, on, short, timer = match.groups()
    return Cdrx(
        long_cycle_ms=float(cycle),
        inactivity_ms=int(inactivity),
        on_duration_ms=float(on),
        short_cycle_ms=float(short) if short else None,
        short_cycle_timer=int(timer) if timer else None,
    )
