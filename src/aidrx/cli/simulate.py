"""`aidrx simulate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from aidrx.cli.conditions import ConditionFlags
from aidrx.cli.output import Force, Json, progress_bars, show, show_json
from aidrx.cli.reading import Reading
from aidrx.cli.reporting import ReportFlag, check_outputs, save_report
from aidrx.cli.settings import ModelFlag, PredictorFlag, SettingFlags

_OUTPUTS = Parameter(group="Outputs (.csv, .parquet or .json)")


def simulate(
    policy: str,
    trace: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    predictor: PredictorFlag = "lstm",
    model: ModelFlag = None,
    report: ReportFlag = None,
    output: Annotated[Path | None, _OUTPUTS, Parameter(name=["--output", "-o"])] = None,
    packets: Annotated[Path | None, _OUTPUTS] = None,
    timeline: Annotated[Path | None, _OUTPUTS] = None,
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
    output
        Write the figures here.
    packets
        Write each packet's delay here.
    timeline
        Write the modem's states over time here.
    """
    from aidrx._tables import flat_table, write_table
    from aidrx.cli.terminal import summary_view
    from aidrx.jobs.simulate import simulate as run

    inputs = [trace, predictor, model or "", policy.rpartition(":")[0], *conditions.inputs()]
    check_outputs({"table": [output, packets, timeline], "report": [report]}, inputs, force)
    with progress_bars():
        result = run(
            policy,
            reading.read(trace),
            settings=settings.given(),
            predictor=predictor,
            model=model,
            timeline=timeline is not None,
            **conditions.keywords(),
        )
    if output:
        write_table(flat_table([result.to_dict()]), output, force=force)
    if packets:
        write_table(result.packets(), packets, force=force)
    if timeline:
        write_table(result.timeline(), timeline, force=force)
    save_report(result, report, force)
    if json:
        show_json(result.to_dict())
    else:
        show(*summary_view(result.summary))
