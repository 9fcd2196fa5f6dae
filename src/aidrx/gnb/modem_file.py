"""Finding the modem that a user names, and reading and writing modem files."""

from dataclasses import fields, replace
from pathlib import Path

from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.gnb.config_files import Section, check_keys, text_of, versioned_toml
from aidrx.radio.cell import Cell
from aidrx.radio.modems import MODEM_NAMES, modem_named
from aidrx.radio.power import PowerModel

ModemLike = PowerModel | PathLike
FORMAT_VERSION = 1
POWER_KEYS = tuple(
    each.name for each in fields(PowerModel) if each.name not in ("name", "battery_mah", "extra_sleeps")
)


def load_modem(modem: ModemLike, cell: Cell) -> PowerModel:
    """A modem by its name or from a file, as it works in `cell`."""
    if isinstance(modem, PowerModel):
        return modem
    if not (files := modem_files(modem)):
        return modem_named(str(modem).lower(), cell)
    if files[0].suffix.lower() != ".toml" and not files[0].exists():
        raise InputError(
            f"modem must be one of {', '.join(MODEM_NAMES)}, or a .toml file, not {str(modem)!r}"
        )
    return _read(files[0], cell)


def modem_files(modem: ModemLike | None) -> list[Path]:
    """The file that `load_modem` reads, if it reads one."""
    if modem is None or isinstance(modem, PowerModel) or str(modem).lower() in MODEM_NAMES:
        return []
    return [Path(modem)]


def _read(path: Path, cell: Cell) -> PowerModel:
    with text_of(path) as text:
        given = versioned_toml(text, FORMAT_VERSION)
        if "power" in given:
            raise InputError("a modem file has no [power] line: remove that line, or give the file to --cell")
        check_keys(given, ["version", "base", "name", *POWER_KEYS])
        base = modem_named(str(given.get("base", "3gpp")).lower(), cell)
        powers = {key: value for key, value in given.items() if key in POWER_KEYS}
        unit = {"unit": base.unit} if "base" in given else {}
        return with_powers(base, unit | powers, str(given.get("name", path.name)))


def with_powers(base: PowerModel, given: Section, name: str) -> PowerModel:
    """Figures in one unit are never mixed with those in another, so a new unit needs all of its own."""
    if "unit" not in given:
        raise InputError('it needs unit = "mA" or unit = "mW" for measured powers, or unit = "relative"')
    return replace(base if given["unit"] == base.unit else PowerModel(), **given, name=name)


def modem_text(modem: PowerModel, comment: str) -> str:
    """The file that holds `modem`."""
    numbers = {key: getattr(modem, key) for key in POWER_KEYS if key != "unit"}
    lines = [f"version = {FORMAT_VERSION}", f'unit = "{modem.unit}"']
    lines += [f"{key} = {value:.6g}" for key, value in numbers.items() if value is not None]
    return "\n".join([*(f"# {line}" for line in comment.splitlines()), *lines, ""])
