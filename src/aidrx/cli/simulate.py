"""`aidrx simulate`."""

from typing import Annotated

from cyclopts import Parameter

from aidrx.cli.conditions import ConditionFlags, FiveQiOf, patterns_of
from aidrx.cli.output import Force, Json, progress_bars, show, show_json
from aidrx.cli.reading import Reading
from aidrx.cli.reporting import ReportFlag, check_outputs, save_report
from aidrx.cli.run_tables import RunTables
from aidrx.cli.settings import ModelFlag, PredictorFlag, SettingFlags


def simulate(
    policy: str,
    trace: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    five_qi_of: FiveQiOf = None,
    predictor: PredictorFlag = "lstm",
    model: ModelFlag = None,
    report: ReportFlag = None,
    tables: RunTables = RunTables(),
    force: Force = False,
    json: Json = False,
    settings: SettingFlags = SettingFlags(),
    conditions: ConditionFlags = ConditionFlags(),
    reading: Reading = Reading(),
) -> None:
    """Run one policy on a capture, and give its power and delays.

    It runs on the whole capture, or for a policy that must learn, on its second half. For example:

    `aidrx simulate cdrx phone.pcap --long-cycle-ms 160 --inactivity-ms 100 --on-duration-ms 8`

    Parameters
    ----------
    policy
        always-on, baseline, cdrx, tuned, hindsight, lte-drx, ai-drx, learned, learned-rel17, or file.py:Class.
    trace
        A capture or a table; - is standard input.
    five_qi_of
        PATTERN=N: the 5QI of flows whose app, address, port or protocol matches. It can be repeated.
    """
    from aidrx.cli.terminal import summary_view
    from aidrx.jobs.simulate import simulate as run

    inputs = [trace, predictor, model or "", policy.rpartition(":")[0], *conditions.inputs()]
    check_outputs({"table": [*vars(tables).values()], "report": [report]}, inputs, force)
    with progress_bars():
        result = run(
            policy,
            reading.read(trace),
            settings=settings.given(),
            five_qi_of=patterns_of(five_qi_of),
            predictor=predictor,
            model=model,
            timeline=tables.timeline is not None,
            **conditions.keywords(),
        )
        _ = result.side_effects  # now, so that what a user's policy prints stays off standard output
    tables.write(result.to_dict(), result, force)
    save_report(result, report, force)
    if json:
        show_json(result.to_dict())
    else:
        show(*summary_view(result.summary))
