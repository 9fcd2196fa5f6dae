"""The `--report` flag."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from aidrx._files import PathLike, check_output
from aidrx.cli import arguments
from aidrx.cli.output import progress_bars
from aidrx.errors import InputError

if TYPE_CHECKING:
    from aidrx.report.subject import Reportable

ReportFlag = Annotated[
    Path | None, Parameter(name="--report", help="Write one self-contained HTML page here.")
]


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[PathLike]) -> None:
    """Before the long work: each can be written, is no input, and is named once."""
    paths = [check_output(path, inputs).resolve() for path in outputs if path]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"two outputs are both named {twice[0].name}")


def save_report(result: "Reportable", path: Path | None) -> None:
    if path:
        from aidrx.report import write_report

        with progress_bars():
            write_report(result, path, command=["aidrx", *arguments])
