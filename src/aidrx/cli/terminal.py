"""A summary laid out for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box, table
from rich.console import Console, ConsoleOptions, RenderableType

from aidrx.cli.output import plain
from aidrx.summary.blocks import Table, TableCell
from aidrx.summary.summary import Summary
from aidrx.summary.tables import class_table, front_table, policy_table, run_tables, side_effects_table

_SPARE_COLUMN = "Asleep"


@dataclass(frozen=True)
class _Grid:
    """A table's rows. On a terminal that is too narrow for them, the column that matters least is left out."""

    block: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[table.Table]:
        grid = _grid(self.block)
        wanted = console.measure(grid, options=options.update_width(2 * options.max_width)).maximum
        spare = wanted > options.max_width and _SPARE_COLUMN in self.block.headers
        yield _grid(self.block.without(_SPARE_COLUMN)) if spare else grid


def _cells(row: Sequence[str | TableCell]) -> list[TableCell]:
    return [TableCell(each) if isinstance(each, str) else each for each in row]


def _grid(block: Table) -> table.Table:
    grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column, header in enumerate(block.headers):
        if column in block.prose:
            grid.add_column(header, overflow="fold", no_wrap=header not in ("Setting", "Device", "Claim"))
        else:
            two_lines = "Slow-\ndown" if header == "Slowdown" else header.replace(" ", "\n", 1)
            grid.add_column(two_lines, justify="right", no_wrap=True)
    for number, row in enumerate(block.rows):
        grid.add_row(
            *(plain(cell.text) for cell in _cells(row)), style="bold" if number == block.highlight else None
        )
    return grid


def laid_out(block: Table) -> Iterator[RenderableType]:
    """The table, then a line for each row whose cells have notes, then the caption."""
    notes = []
    for cells in map(_cells, block.rows):
        if said := [f"{cell.text} {cell.note}" if cell.mark else cell.note for cell in cells if cell.note]:
            notes.append(f"  {cells[0].text}: {'. '.join(said)}")
    yield _Grid(block)
    yield from [*notes, ""] if notes else ()
    yield from filter(None, [block.caption])


def summary_view(summary: Summary) -> Iterator[RenderableType]:
    yield from [*summary.warnings, f"{summary.names}: {summary.subject}"]
    if not summary.limits:
        tables = run_tables(summary.entries[0].score.figures)
    else:
        yield from summary.targets
        tables = [*([front_table(summary)] if summary.job == "tune" else []), policy_table(summary)]
    for block in (*tables, class_table(summary)):
        yield from laid_out(block) if block and block.rows else ()
    yield from summary.remarks
    if summary.settings and summary.job == "tune":
        yield from ["", f"{summary.settings.title}:", "", summary.settings.text + "\n"]
    yield from [*laid_out(side_effects_table(summary)), "", summary.verdict]
