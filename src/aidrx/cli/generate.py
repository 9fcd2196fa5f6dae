"""`aidrx generate`. Its flags and its help are made from the catalogue of traffic models."""

from dataclasses import asdict, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from aidrx import generators, progress
from aidrx._files import check_output
from aidrx.cli.output import Force, Json, Seed, progress_bars, show, show_json
from aidrx.errors import InputError
from aidrx.generators import MODELS, OPTIONS


def _flag(name: str) -> tuple[str, object, None]:
    option = OPTIONS[name]
    users = {model.name: model.defaults[name] for model in MODELS.values() if name in model.defaults}
    listed = ", ".join(
        model if option.kind is bool else f"{model} {default}" for model, default in users.items()
    )
    text = f"{option.meaning}. {'For' if option.kind is bool else 'Default:'} {listed}."
    return name, Annotated[option.kind | None, Parameter(help=text, group="Model options")], None


if TYPE_CHECKING:
    _Options = Any
else:
    _Options = make_dataclass("_Options", map(_flag, OPTIONS), kw_only=True)
    _Options.__module__ = __name__  # Cyclopts does not look inside a class of the standard library

_MODEL_HELP = "One of:\n\n" + "\n".join(
    f"- `{model.name}`: {model.summary}. 5QI {model.five_qi}." for model in MODELS.values()
)


def generate(
    model_name: Annotated[str, Parameter(help=_MODEL_HELP)],
    /,
    *,
    output: Annotated[
        Path,
        Parameter(
            name=("--output", "-o"),
            help="The file to write: .pcap or .parquet, which keep the replies, or .csv or .csv.gz.",
        ),
    ],
    options: Annotated[_Options | None, Parameter(name="*")] = None,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write generated traffic to a file."""
    from aidrx.readers import write_trace

    model = generators.find_model(model_name)
    given = {name: value for name, value in asdict(options or _Options()).items() if value is not None}
    settings = model.settings(given)
    check_output(output, "trace", force=force)
    with progress_bars(), progress.task(f"Generating {model.name}"):
        trace = generators.generate(model.name, seed=seed, **settings)
        if not len(trace):
            raise InputError(f"no packet came in {trace.duration_s:g} s of {model.name}. Raise --duration-s")
        write_trace(trace, output, force=force)
    if json:
        counts = {"packets": len(trace), "dl_packets": trace.dl_packets, "ul_packets": trace.ul_packets}
        recipe = {"model": model.name, "options": settings, "seed": seed, "five_qi": model.five_qi}
        show_json({"path": str(output), **counts, "duration_s": trace.duration_s, **recipe})
    else:
        show(
            f"Wrote {output}: {len(trace):,} generated {model.name} packets ({trace.dl_packets:,} down, "
            f"{trace.ul_packets:,} up) in {trace.duration_s:,g} s. Its 5QI is {model.five_qi}."
        )
