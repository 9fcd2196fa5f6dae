"""`aidrx train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from aidrx.cli.conditions import ConditionFlags
from aidrx.cli.output import Force, Json, progress_bars, show, show_json
from aidrx.cli.reading import Reading


def train(
    *traces: Annotated[str, Parameter(allow_leading_hyphen=False)],
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    whole: bool = False,
    pretrain: bool = False,
    force: Force = False,
    json: Json = False,
    conditions: ConditionFlags = ConditionFlags(),
    reading: Reading = Reading(),
) -> None:
    """Train a model on captures, and save it.

    The file holds the paper's LSTM, for ai-drx, and the fine-tuned forecaster of the learned schedulers. For example:

    `aidrx train mon.pcap tue.pcap -o phone.model`, then `aidrx compare fri.pcap --model phone.model`

    Parameters
    ----------
    traces
        Captures or tables.
    output
        The model file to write.
    whole
        Learn from all of each capture. By default the second half is kept to score on.
    pretrain
        Make only a forecaster, from nothing, on these and on generated traffic. It takes about a minute.
    """
    from aidrx._files import check_output
    from aidrx.jobs.train import train as run

    check_output(output, "model", [*traces, *conditions.inputs()], force=force)
    with progress_bars():
        training = run(*map(reading.read, traces), whole=whole, pretrain=pretrain, **conditions.keywords())
    training.models.save(output, force=force)
    if json:
        show_json(training.to_dict() | {"output": str(output)})
    else:
        scores = (f"{name}: {score}" for name, score in training.accuracy)
        show(*scores, f"Wrote {output}, trained on {training.packets:,} packets. Use it with --model.")
