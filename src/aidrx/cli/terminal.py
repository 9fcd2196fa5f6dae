"""A summary laid out for the terminal."""

from collections.abc import Iterator

from rich import box, table
from rich.console import RenderableType

from aidrx.cli.output import plain
from aidrx.summary.blocks import Table, TableCell
from aidrx.summary.summary import Summary
from aidrx.summary.tables import class_table, front_table, policy_table, run_tables


def laid_out(block: Table) -> Iterator[RenderableType]:
    """The table, then a line for each row whose cells have notes, then the caption."""
    grid, notes = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True), []
    for column, header in enumerate(block.headers):
        if column in block.prose:
            grid.add_column(header, overflow="fold", no_wrap=header not in ("Setting", "Device", "Claim"))
        else:
            grid.add_column(header.replace(" ", "\n", 1), justify="right", no_wrap=True)
    for number, row in enumerate(block.rows):
        cells = [TableCell(each) if isinstance(each, str) else each for each in row]
        grid.add_row(
            *(plain(cell.text) for cell in cells), style="bold" if number == block.highlight else None
        )
        if said := [f"{cell.text} {cell.note}" if cell.mark else cell.note for cell in cells if cell.note]:
            notes.append(f"  {cells[0].text}: {'. '.join(said)}")
    yield grid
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
    yield from [*summary.remarks, ""]
    if summary.settings and summary.job == "tune":
        yield from [f"{summary.settings.title}:", "", summary.settings.text + "\n"]
    yield summary.verdict
