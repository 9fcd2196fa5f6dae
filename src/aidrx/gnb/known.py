"""The gNBs that have a profile, and finding the one that a file belongs to."""

import re
from pathlib import Path

from aidrx._checks import check_choice
from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.gnb.config_files import text_of
from aidrx.gnb.nr import Nr
from aidrx.gnb.oai import OaiLte
from aidrx.gnb.profile import Gnb
from aidrx.gnb.srsran import Srsran
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell

GNBS: list[type[Gnb]] = [Nr, Srsran, OaiLte]
"""The first of each technology is its default."""

_TYPED = re.compile(r"(\d+\.?\d*)/(\d+)/(\d*\.?\d+)(?:/(\d+\.?\d*)x(\d+))?")
_NO_DRX = ("none", "off", "always-on")


def profile_named(kind: str) -> type[Gnb]:
    profiles = {each.kind: each for each in GNBS}
    check_choice("the gNB (--for)", kind, tuple(profiles))
    return profiles[kind]


def _by_suffix(name: object) -> list[type[Gnb]]:
    return [
        each for each in GNBS if isinstance(name, str | Path) and Path(name).suffix.lower() in each.suffixes
    ]


def owner_of(name: object) -> Gnb | None:
    """Whose configuration file it is, if it is named like one. That gNB's reader says what is wrong with it."""
    if not (profiles := _by_suffix(name)):
        return None
    with text_of(str(name)) as text:
        return next((each for each in profiles if each().recognises(text)), profiles[0])()


def check_settings_name(path: PathLike, gnb: Gnb) -> None:
    """Refuse to write a setting under the name of another gNB's kind of file."""
    if (others := _by_suffix(path)) and type(gnb) not in others:
        raise InputError(
            f"{path} is a name for {others[0].title}, but the gNB is {gnb.kind}: "
            f"add --for {others[0].kind}, or end the name with {gnb.suffixes[0]}"
        )


def read_settings(source: PathLike, cell: Cell) -> Fixed:
    """From a gNB's file, or typed in ms as cycle/inactivity/on, with any short cycle after it. "none" is no DRX.

    >>> read_settings("160/100/8/20x4", Cell()).describe()
    'cycle 160, inactivity 100, on 8 ms, short 20 x 4'
    """
    if gnb := owner_of(source):
        with text_of(source) as text:
            return gnb.read(text, cell)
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
