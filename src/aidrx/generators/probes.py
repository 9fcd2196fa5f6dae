"""Single pieces of traffic, by which a policy's side effects are timed. Each begins at time 0."""

from dataclasses import replace

import numpy as np

from aidrx.generators.apps import OPENING_BYTES
from aidrx.generators.exchanges import INITIAL_WINDOW, Exchanges
from aidrx.generators.streams import merged
from aidrx.trace import NO_REPLY, Origin, Trace

_PING_BYTES = 84  # ping's default: 56 bytes, with the headers of ICMP and IPv4
# Assumptions.
_PUSH_BYTES, _REQUEST_BYTES = 300, 400
_TURNAROUND_S = 0.001
_PATH_MBPS = 1e6  # only the cell limits the rate


def push() -> Trace:
    """One downlink packet that nothing asked for."""
    return Trace.from_arrays(time_s=[0], size_bytes=_PUSH_BYTES)


def ping(rtt_ms: float) -> Trace:
    """From the phone, to a server that is `rtt_ms` from the gNB and back."""
    return Trace.from_arrays(
        time_s=[0, rtt_ms / 1000], size_bytes=_PING_BYTES, uplink=[True, False], answers=[NO_REPLY, 0]
    )


def download(size_bytes: int, rtt_ms: float) -> Trace:
    """TCP's handshake, TLS 1.3's, a request, and its response in slow start.

    >>> download(300_000, 40).exchanges.round_trips.tolist()  # two handshakes, and windows of 10 to 160 segments
    [7]
    """
    request_bytes, response_bytes = np.vstack([OPENING_BYTES[1:], (_REQUEST_BYTES, size_bytes)]).T
    step = np.arange(len(request_bytes))
    exchanges = Exchanges(
        request_bytes=request_bytes,
        response_bytes=response_bytes,
        rtt_s=np.full(len(step), rtt_ms / 1000),
        think_s=np.zeros(len(step)),
        path_mbps=np.full(len(step), _PATH_MBPS),
        window=np.full(len(step), INITIAL_WINDOW),
        acked=step == step[-1],
        follows=step > 0,
    )
    took_s = exchanges.duration_s() + _TURNAROUND_S
    stream = exchanges.stream(np.random.default_rng(0), "download", np.cumsum(took_s) - took_s)
    return replace(merged([stream], float(took_s.sum()), Origin()), end_ns=0)
