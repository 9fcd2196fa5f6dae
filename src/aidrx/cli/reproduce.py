"""`aidrx reproduce`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from aidrx.cli.output import Force, Json, Seed, progress_bars, show, show_json
from aidrx.cli.reading import Reading

if TYPE_CHECKING:
    from rich.console import RenderableType

    from aidrx.paper import Reproduction


def reproduce(
    trace1: str | None = None,
    trace2: str | None = None,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    full: bool = False,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Run the experiments of the AI-DRX paper, and say which of its claims hold.

    With no traces, generated stand-ins are used. For example:

    `aidrx reproduce call.pcap video.pcap -o paper`

    Parameters
    ----------
    trace1
        Dense traffic, such as a video call.
    trace2
        Bursty traffic, such as streamed video.
    output
        The folder for report.html, the figures (SVG and PNG) and the tables (CSV).
    full
        Train networks of the paper's sizes for its epochs. If interrupted, the same command resumes.
    """
    from aidrx.paper import reproduce as run

    one, two = (None if path is None else reading.read(path) for path in (trace1, trace2))
    command = ["aidrx", *sys.argv[1:]] if sys.argv[1:2] == ["reproduce"] else None
    with progress_bars():
        result = run(one, two, output=output, force=force, full=full, seed=seed, command=command)
    report = output / "report.html"
    if json:
        show_json(result.to_dict() | {"report": str(report)})
    else:
        show(
            *(f"{each.label.capitalize()} is {each.origin.name}." for each in result.traces),
            *_claims(result),
            *result.notes,
            f"The figures behind each verdict are in {report}, with the charts and tables beside it.",
            "",
            result.verdict,
        )


def _claims(result: "Reproduction") -> Iterator["RenderableType"]:
    from aidrx.cli.terminal import laid_out
    from aidrx.summary.blocks import Table

    rows = [
        [claim.text, claim.paper, *("yes" if finding.holds else "no" for finding in claim.findings.values())]
        for claim in result.claims
    ]
    return laid_out(Table(headers=["Claim", "Paper", *result.claims[0].findings], rows=rows, prose=(0, 1)))
