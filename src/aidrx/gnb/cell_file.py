"""Finding the cell that a user names: a preset, a TOML file, or a gNB's own configuration."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.gnb.config_files import check_keys, listed, section, text_of, versioned_toml
from aidrx.gnb.known import GNBS, configuration_of
from aidrx.gnb.modem_file import POWER_KEYS, with_powers
from aidrx.radio.beams import Beams
from aidrx.radio.cell import PRESETS, Cell
from aidrx.radio.rrc import Rrc

CellLike = Cell | PathLike | Sequence[PathLike]
FORMAT_VERSION = 1


def load_cell(cell: CellLike = "fr1", *, speed_kmh: float | None = None) -> Cell:
    """A preset by its name, a .toml file, a gNB's file, or a list of them that is merged in order.

    `speed_kmh` sets the UE's speed in a cell with beams.
    """
    if not isinstance(cell, Cell):
        cell = _merged(listed(cell))
    if speed_kmh is None:
        return cell
    if cell.beams is None:
        raise InputError(f"speed_kmh needs a cell with beams, such as fr2; {cell.name} has none")
    return replace(cell, beams=replace(cell.beams, speed_kmh=speed_kmh))


def cell_files(names: Sequence[PathLike]) -> list[Path]:
    """The files that `load_cell` may read, in the order of merging: each TOML file comes after its base."""
    files = []
    for path in map(Path, names):
        if _is_toml(path) and path.is_file():
            with suppress(InputError), text_of(path) as text:  # `load_cell` says what is wrong with it
                files += [path.parent / str(each) for each in listed(tomllib.loads(text).get("base"))]
        files.append(path)
    return files


def _is_toml(name: PathLike) -> bool:
    return Path(name).suffix.lower() == ".toml"


def _merged(names: list[PathLike]) -> Cell:
    """A preset or a gNB's files come first, and each cell file changes the cell before it."""
    first = next((index for index, name in enumerate(names) if _is_toml(name)), len(names))
    if misplaced := [name for name in names[first:] if not _is_toml(name)]:
        raise InputError(
            f"cannot merge {misplaced[0]} over the cell file {names[first]}: give cell files last"
        )
    cell = _base(names[:first], Path()) if first else None
    for name in names[first:]:
        cell = _read_toml(Path(name), cell)
    return cell or PRESETS["fr1"]


def _base(names: Sequence[PathLike], folder: Path) -> Cell:
    if configuration := configuration_of([folder / each for each in names]):
        return configuration.cell()
    name = " ".join(map(str, names))
    named = PRESETS | {each.default_cell.name: each.default_cell for each in GNBS}
    if name not in named:
        raise InputError(
            f"cell must be one of {', '.join(named)}, or a .toml, .yml or .conf file, not {name!r}"
        )
    return named[name]


def _names(settings: type) -> list[str]:
    return [field.name for field in fields(settings)]


def _read_toml(path: Path, earlier: Cell | None) -> Cell:
    with text_of(path) as text:
        given = versioned_toml(text, FORMAT_VERSION)
        check_keys(given, ["version", "base", *(name for name in _names(Cell) if name != "quirks")])
        if earlier and "base" in given:
            raise InputError(f"it has a base of its own, so it cannot change {earlier.name}: remove its base")
        default = "lte" if given.get("technology") == "lte" else "fr1"
        base = earlier or _base([str(each) for each in listed(given.get("base", default))], path.parent)
        changes = {key: value for key, value in given.items() if key not in ("version", "base")}
        changes["name"] = str(given.get("name", path.name))
        if "harq_rtt_symbols" in given:  # a file that names no gNB is taken for the one that fixes them so
            fixing = (each.kind for each in GNBS if each.harq_rtt_symbols == given["harq_rtt_symbols"])
            changes.setdefault("gnb", next(fixing, None))
        if "beams" in given:
            check_keys(section(given, "beams"), _names(Beams), "beams.")
            changes["beams"] = replace(base.beams or Beams(), **given["beams"])
        if "rrc" in given:
            check_keys(section(given, "rrc"), _names(Rrc), "rrc.")
            changes["rrc"] = replace(base.rrc, **given["rrc"])
        if "power" in given:
            check_keys(section(given, "power"), POWER_KEYS, "power.")
            changes["power"] = with_powers(base.power, given["power"], changes["name"])
        return replace(base, **changes)
