"""The gNBs that have a profile, and finding the one that a file belongs to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aidrx._checks import check_choice
from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.gnb.config_files import faults_of, listed, text_of
from aidrx.gnb.nr import Nr
from aidrx.gnb.oai import OaiLte
from aidrx.gnb.oai_nr import OaiNr
from aidrx.gnb.profile import Gnb
from aidrx.gnb.srsran import Srsran
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.reference import Fixed
from aidrx.radio.cell import Cell

GNBS: list[type[Gnb]] = [Nr, Srsran, OaiLte]
"""The first of each technology is its default."""
_READ_ONLY: list[type[Gnb]] = [OaiNr]
"""Their files are read, but `--for` cannot name them."""

_TYPED = re.compile(r"(\d+\.?\d*)/(\d+)/(\d*\.?\d+)(?:/(\d+\.?\d*)x(\d+))?")
_NO_DRX = ("none", "off", "always-on")


def profile_named(kind: str) -> type[Gnb]:
    profiles = {each.kind: each for each in GNBS}
    check_choice("the gNB (--for)", kind, tuple(profiles))
    return profiles[kind]


@dataclass(frozen=True, kw_only=True)
class Configuration:
    """One gNB's files, merged in order."""

    owner: Gnb
    paths: Sequence[PathLike]
    text: str

    @property
    def _name(self) -> str:
        return " + ".join(map(str, self.paths))

    def describes_cell(self) -> bool:
        with faults_of(self._name):
            return self.owner.describes_cell(self.text) or self.owner.sets_rrc(self.text)

    def cell(self) -> Cell:
        with faults_of(self._name):
            return self.owner.read_cell(self.text, " + ".join(Path(each).name for each in self.paths))

    def settings(self, cell: Cell) -> Fixed:
        with faults_of(self._name):
            return self.owner.read(self.text, cell)

    def applied_to(self, gnb: Gnb) -> Gnb:
        with faults_of(self._name):
            has_carrier = self.owner.describes_cell(self.text)
        own_cell = gnb.running(self.cell()) if has_carrier else None
        with faults_of(self._name):
            return replace(gnb.configured(self.text), own_cell=own_cell)


def _readers(name: PathLike) -> list[type[Gnb]]:
    suffix = Path(name).suffix.lower()
    return [each for each in GNBS + _READ_ONLY if suffix in each.suffixes + each.log_suffixes]


def owner_of(name: PathLike) -> Gnb | None:
    """Whose configuration file it is, if it is named like one. That gNB's reader says what is wrong with it."""
    if not (profiles := _readers(name)):
        return None
    with text_of(name) as text:
        return next((each for each in profiles if each().recognises(text)), profiles[0])()


def configuration_of(names: Sequence[PathLike]) -> Configuration | None:
    """None for no name, or for one that is not that of a gNB's file."""
    owner = owner_of(names[0]) if names else None
    for later in names[1:]:
        if type(owner) not in _readers(later):
            raise InputError(
                f"cannot merge {later} over {names[0]}: only files of one gNB are merged. Leave out one of the two"
            )
    if owner is None:
        return None
    merged = ""
    for name in names:
        with text_of(name) as text:
            merged = owner.laid_over(merged, text)
    return Configuration(owner=owner, paths=names, text=merged)


def check_settings_name(path: PathLike, gnb: Gnb) -> None:
    """Refuse to write a setting under the name of another gNB's kind of file."""
    others = [each for each in GNBS if Path(path).suffix.lower() in each.suffixes]
    if others and type(gnb) not in others:
        raise InputError(
            f"{path} is a name for {others[0].title}, but the gNB is {gnb.kind}: "
            f"add --for {others[0].kind}, or end the name with {gnb.suffixes[0]}"
        )


def read_settings(source: PathLike | Sequence[PathLike], cell: Cell) -> Fixed:
    """From a gNB's files, or typed in ms as cycle/inactivity/on, with any short cycle after it. "none" is no DRX.

    >>> read_settings("160/100/8/20x4", Cell()).describe()
    'cycle 160, inactivity 100, on 8 ms, short 20 x 4'
    """
    names: list[PathLike] = listed(source)
    if configuration := configuration_of(names):
        return configuration.settings(cell)
    typed = str(names[0]).replace(" ", "").lower()
    if typed in _NO_DRX:
        return AlwaysOn()
    if not (match := _TYPED.fullmatch(typed)):
        raise InputError(
            "baseline must be cycle/inactivity/on in ms, such as 160/100/8, none, a gNB's .yml or .conf "
            f"file, or a DRX-Config in a .json, .txt, .log or .xml file, not {str(names[0])!r}"
        )
    cycle, inactivity, on, short, timer = match.groups()
    return Cdrx(
        long_cycle_ms=float(cycle),
        inactivity_ms=int(inactivity),
        on_duration_ms=float(on),
        short_cycle_ms=float(short) if short else None,
        short_cycle_timer=int(timer) if timer else None,
    )
