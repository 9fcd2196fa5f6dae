"""Seeded traffic: 3GPP's evaluation models, and apps with requests, round trips and ACKs."""

from importlib import import_module
from typing import TYPE_CHECKING

from aidrx._checks import check_range
from aidrx.generators.catalogue import MODELS, OPTIONS, find_model

if TYPE_CHECKING:
    from aidrx.trace import Trace

__all__ = ["MODELS", "OPTIONS", "find_model", "generate"]


def generate(name: str, *, duration_s: float | None = None, seed: int = 0, **options: float) -> "Trace":
    """Traffic from the model `name`. `MODELS` lists the models, with their options and default durations.

    >>> trace = generate("xr", duration_s=10, fps=90, uplink=True)
    >>> trace.duration_s, trace.ul_packets, trace.flow_names
    (10.0, 2500, ('video', 'pose'))
    """
    import numpy as np

    from aidrx.generators.streams import merged
    from aidrx.trace import Origin

    model = find_model(name)
    settings = model.settings(options if duration_s is None else {"duration_s": duration_s, **options})
    check_range("seed", seed, 0, whole=True)
    build = getattr(import_module(f"aidrx.generators.{model.module}"), model.name)
    recipe = ", ".join(f"{option} {value}" for option, value in {**settings, "seed": seed}.items())
    origin = Origin(
        name=f"generated {model.name}",
        format="generated",
        generated=True,
        notes=(f"Generated, not captured. {model.summary}; {recipe}.",),
    )
    return merged(build(np.random.default_rng(int(seed)), **settings), settings["duration_s"], origin)
