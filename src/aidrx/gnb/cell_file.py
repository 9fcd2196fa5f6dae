"""Finding the cell that a user names: a preset, a TOML file, or a gNB's own configuration."""

import tomllib
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.gnb.config_files import check_keys, section, text_of
from aidrx.gnb.known import GNBS, owner_of
from aidrx.radio.beams import Beams
from aidrx.radio.cell import PRESETS, Cell
from aidrx.radio.power import PowerModel

CellLike = Cell | PathLike
FORMAT_VERSION = 1


def load_cell(cell: CellLike = "fr1", *, speed_kmh: float | None = None) -> Cell:
    """A preset by its name, or a .toml or .yml file. `speed_kmh` sets the UE's speed in a cell with beams."""
    if not isinstance(cell, Cell):
        cell = _read_toml(Path(cell)) if Path(cell).suffix.lower() == ".toml" else _base(str(cell), Path())
    if speed_kmh is None:
        return cell
    if cell.beams is None:
        raise InputError(f"speed_kmh needs a cell with beams, such as fr2; {cell.name} has none")
    return replace(cell, beams=replace(cell.beams, speed_kmh=speed_kmh))


def cell_files(cell: PathLike) -> list[Path]:
    """The files that `load_cell` may read: the one named, and the base that a TOML file names."""
    path = Path(cell)
    if path.suffix.lower() == ".toml" and path.is_file():
        with suppress(InputError), text_of(path) as text:  # `load_cell` says what is wrong with it
            return [path, path.parent / str(tomllib.loads(text).get("base", path.name))]
    return [path]


def _base(name: str, folder: Path) -> Cell:
    if gnb := owner_of(folder / name):
        with text_of(folder / name) as text:
            return gnb.read_cell(text, Path(name).name)
    named = PRESETS | {each.default_cell.name: each.default_cell for each in GNBS}
    if name not in named:
        raise InputError(f"cell must be one of {', '.join(named)}, or a .toml or .yml file, not {name!r}")
    return named[name]


def _names(settings: type) -> list[str]:
    return [field.name for field in fields(settings)]


def _read_toml(path: Path) -> Cell:
    with text_of(path) as text:
        if not (given := tomllib.loads(text)):
            raise InputError("it is empty")
        if (version := given.get("version", 1)) != FORMAT_VERSION:
            raise InputError(f"it has version {version!r}, and this aidrx reads version {FORMAT_VERSION}")
        check_keys(given, ["version", "base", *_names(Cell)])
        default = "lte" if given.get("technology") == "lte" else "fr1"
        base = _base(str(given.get("base", default)), path.parent)
        changes = {key: value for key, value in given.items() if key not in ("version", "base")}
        changes["name"] = str(given.get("name", path.name))
        if "harq_rtt_symbols" in given:  # a file that names no gNB is taken for the one that fixes them so
            fixing = (each.kind for each in GNBS if each.harq_rtt_symbols == given["harq_rtt_symbols"])
            changes.setdefault("gnb", next(fixing, None))
        if "beams" in given:
            check_keys(section(given, "beams"), _names(Beams), "beams.")
            changes["beams"] = replace(base.beams or Beams(), **given["beams"])
        if "power" in given:
            changes["power"] = _power(section(given, "power"), base.power)
        return replace(base, **changes)


def _power(given: dict[str, Any], base: PowerModel) -> PowerModel:
    """The defaults are in relative units, so measured powers must replace them all."""
    check_keys(given, [name for name in _names(PowerModel) if name != "extra_sleeps"], "power.")
    if "unit" not in given:
        raise InputError('[power] needs unit = "mW" for measured powers, or unit = "relative"')
    return replace(base, **given)
