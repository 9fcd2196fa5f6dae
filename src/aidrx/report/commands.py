"""The command that would repeat a run that was made from Python."""

import shlex

from aidrx.radio.cell import PRESETS
from aidrx.radio.cell_file import load_cell
from aidrx.radio.qos import Target
from aidrx.report.page import Code
from aidrx.report.subject import Subject

_TARGET_FLAGS = {
    "five_qi": "--5qi",
    "budget_ms": "--budget-ms",
    "share": "--within-budget",
    "max_sleep_ms": "--max-sleep-ms",
    "mean_delay_ms": "--mean-delay-ms",
}
_RENAMED = {"command": "drx_command"}


def equivalent_command(subject: Subject) -> Code:
    """Files are named without their folders, and what only Python can give stands in capitals."""
    setup, words = subject.setup, ["aidrx", subject.job]
    policy, cell = subject.focus.score.policy, setup.cell
    if subject.job == "simulate":
        words.append("cdrx" if "long_cycle_ms" in policy.settings() else policy.name)
    for trace in subject.traces:
        name = trace.origin.path.name if trace.origin.path else "TRACE"
        words.append(f"./{name}" if name.startswith("-") else name)
    if subject.job == "simulate":
        for name, value in policy.settings().items():
            if value is not None and value is not False:
                flag = f"--{_RENAMED.get(name, name).replace('_', '-')}"
                words += [flag] if value is True else [flag, str(value)]
    for name, flag in _TARGET_FLAGS.items():
        if (value := getattr(setup.target, name)) != getattr(Target(), name) and flag not in words:
            words += [flag, f"{value:.12g}"]
    speed_kmh = cell.beams.speed_kmh if cell.beams else None
    preset = (
        cell.name in PRESETS
        and load_cell(cell.name, speed_kmh=speed_kmh if PRESETS[cell.name].beams else None) == cell
    )
    words += ["--cell", cell.name if preset else "CELL_FILE"]
    words += ["--speed-kmh", f"{speed_kmh:g}"] if speed_kmh is not None else []
    return Code(
        title="This run was made from Python. The nearest command, without any options for reading, is",
        text=shlex.join([*words, "--seed", str(setup.seed)]),
    )
