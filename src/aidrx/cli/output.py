"""What commands print. Results go to standard output; progress and warnings go to standard error."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from aidrx import progress
from aidrx._text import spelt_out

if TYPE_CHECKING:
    from rich.console import RenderableType

Workers = Annotated[int | None, Parameter(name="--workers", help="The local cores to use. By default all.")]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object instead of text.")]
Force = Annotated[
    bool,
    Parameter(
        name="--force", help="Let outputs replace files that aidrx did not write. Inputs are still kept."
    ),
]
Seed = Annotated[int, Parameter(name="--seed", help="Makes a run repeat exactly.")]


def plain(text: object) -> str:
    """Users' text with its control characters spelt out, so that it cannot drive the terminal."""
    return "\n".join(map(spelt_out, str(text).split("\n")))


def show(*items: "RenderableType") -> None:
    """Print text and Rich tables, one after another. No string is read as markup."""
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 140)
    for item in items:
        if isinstance(item, str):
            console.print(
                plain(item), soft_wrap="\n" in item or not sys.stdout.isatty()
            )  # never break text to paste
        else:
            console.print(item)


def show_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def complain(message: str) -> None:
    print(f"aidrx: {plain(message)}", file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the progress of the work inside the block, if standard error is a terminal.

    What a user's own policy prints meanwhile goes there too, so that standard output holds only the result.
    """
    with redirect_stdout(sys.stderr), _bars() if sys.stderr.isatty() else nullcontext():
        yield


@contextmanager
def _bars() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with progress.shown_on(
        Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    ):
        yield
