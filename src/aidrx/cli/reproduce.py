"""`aidrx reproduce`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from aidrx.cli.output import Force, Json, Seed, progress_bars, show, show_json
from aidrx.cli.reading import Reading

if TYPE_CHECKING:
    from rich.table import Table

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
            _claims(result),
            *result.notes,
            f"The figures behind each verdict are in {report}, with the charts and tables beside it.",
            "",
            result.verdict,
        )


def _claims(result: "Reproduction") -> "Table":
    from aidrx.cli.views import table_of

    readings = (reading.replace(" ", "\n") for reading in result.claims[0].findings)
    table = table_of("Does the claim hold?", "Paper", *readings, left=(0, 1))
    table.columns[0].no_wrap = False
    for claim in result.claims:
        held = ("yes" if finding.holds else "no" for finding in claim.findings.values())
        table.add_row(claim.text, claim.paper, *held)
    return table
