"""The test window: the stretch of time that a capture stands for, which may go on after its last packet."""

import math

from aidrx._checks import check_range
from aidrx.errors import InputError
from aidrx.trace import MAX_SPAN_DAYS, Trace


def window_end_ns(trace: Trace, duration_s: float) -> int:
    """The window begins where the trace does, which for a capture is at the device's first packet."""
    check_range("--duration-s (in Python, duration_s)", duration_s, 0.001, MAX_SPAN_DAYS * 86_400)
    span_ns, duration_ns = (
        int(trace.time_ns[-1]) - trace.start_ns if len(trace) else 0,
        round(duration_s * 1e9),
    )
    if duration_ns < span_ns:
        raise InputError(
            f"--duration-s is {duration_s:.12g}, but the packets of {trace.origin.name} span "
            f"{math.ceil(span_ns / 1e6) / 1e3:.12g} s. Give at least that, or leave it out"
        )
    return trace.start_ns + duration_ns
