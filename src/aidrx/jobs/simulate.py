"""One policy on one trace."""

from collections.abc import Mapping
from typing import Any, Unpack

from aidrx.engine.contract import Policy
from aidrx.errors import InputError
from aidrx.jobs.catalogue import listing_named
from aidrx.jobs.conditions import Conditions, setup_for
from aidrx.jobs.fitter import Fitter, ModelLike, PredictorLike
from aidrx.jobs.simulation import Simulation
from aidrx.readers import Source, read_trace


def simulate(
    policy: str | Policy,
    trace: Source,
    *,
    settings: Mapping[str, Any] | None = None,
    predictor: PredictorLike = "lstm",
    model: ModelLike = None,
    timeline: bool = False,
    **conditions: Unpack[Conditions],
) -> Simulation:
    """Run a policy, at one offset, on the whole trace.

    A policy may be given by name, with its `settings`. One that must then learn does so on the first half of
    the trace, and runs on the second. With `timeline`, the result keeps every change of state and decision.

    >>> from aidrx import Cdrx, Trace
    >>> silence = Trace.from_arrays(time_s=[], duration_s=16)
    >>> policy = Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8)
    >>> simulate(policy, silence, cell="ideal").mean_power
    8.7625
    """
    setup, scored = setup_for(**conditions), read_trace(trace)
    if isinstance(policy, str):
        listing, fitter = listing_named(policy), Fitter(setup=setup)
        if listing.learns:
            fitter = Fitter.on_first_half(scored, setup, predictor=predictor, model=model)
            scored = fitter.scored
        policy = listing.made(fitter, settings or {})
    elif settings:
        raise InputError("settings go with a policy's name; a policy object holds its own")
    return Simulation.of(setup.run(policy, scored, timeline=timeline), setup)
