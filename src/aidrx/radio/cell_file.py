"""Finding the cell that a user names."""

from dataclasses import replace

from aidrx._files import PathLike
from aidrx.errors import InputError
from aidrx.radio.cell import PRESETS, Cell

CellLike = Cell | PathLike


def load_cell(cell: CellLike = "fr1", *, speed_kmh: float | None = None) -> Cell:
    """A preset by its name. `speed_kmh` sets the UE's speed in a cell with beams."""
    if not isinstance(cell, Cell):
        if str(cell) not in PRESETS:
            raise InputError(f"cell must be one of {', '.join(PRESETS)}, not {str(cell)!r}")
        cell = PRESETS[str(cell)]
    if speed_kmh is None:
        return cell
    if cell.beams is None:
        raise InputError(f"speed_kmh needs a cell with beams, such as fr2; {cell.name} has none")
    return replace(cell, beams=replace(cell.beams, speed_kmh=speed_kmh))
