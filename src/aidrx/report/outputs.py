"""A result as a page, as charts, and in a notebook."""

from collections.abc import Iterable, Sequence

from aidrx import progress
from aidrx._files import PathLike, check_output
from aidrx.report import figures, timeline
from aidrx.report.pages import report_page, summary_page
from aidrx.report.style import Chart
from aidrx.report.subject import Reportable, subject_of


def write_report(
    result: Reportable,
    path: PathLike,
    *,
    command: Sequence[str] | None = None,
    inputs: Iterable[PathLike] = (),
    force: bool = False,
) -> None:
    """Write one HTML page that works offline, for the result of `simulate`, `compare` or `tune`.

    `command` is the argument list that repeats the run. The page appears whole or not at all, and never replaces
    a trace of the result or one of `inputs`. It replaces a file that aidrx did not write only with `force`.
    """
    with progress.task("Writing the report"):
        subject = subject_of(result)
        inputs = [*inputs, *subject.inputs]
        check_output(path, "report", inputs, force=force)
        report_page(subject, command).write(path, inputs, force=force)


def charts(
    result: Reportable, *, start_s: float | None = None, end_s: float | None = None
) -> dict[str, Chart]:
    """The report's charts, for Altair: `power-delay`, `delays`, `energy`, `flows` and `timeline`.

    One that the result has no packets for is left out. The timeline runs from `start_s` to `end_s` of the capture,
    and by default covers the longest wait.
    """
    subject = subject_of(result)
    drawn = [draw(subject) for draw in (figures.power_delay, figures.delays, figures.energy, figures.flows)]
    drawn.append(timeline.window(subject.activity, start_s, end_s))
    return {figure.name: figure.chart(f"{subject.names}; {subject.scope}") for figure in drawn if figure}


def notebook_html(result: Reportable) -> str:
    """The answer, the table of policies and the main chart, with no script."""
    return summary_page(subject_of(result)).fragment()
