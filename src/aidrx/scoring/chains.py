"""Chains of round trips, as in a page load or TCP's slow start. Along one, each wait adds to the next.

A replay cannot show that, since its senders do not react. Every threshold here is an assumption.
"""

import numpy as np

from aidrx.trace import ACK_BYTES, NO_REPLY, Trace

_BURST_GAPS_NS = 2_000_000, 20_000_000
_CHAINED_SHARE = 0.1
_LONGEST_MS = 400.0


def round_trip_ms(trace: Trace) -> float | None:
    """The usual time from a request to its response, if a tenth of the downlink bursts are links in a chain.

    A link follows a request that itself waited for an earlier response, which only TCP's headers show.
    """
    lanes = trace.lanes
    carries_data = lanes.ul_bytes > lanes.ul_bytes.min(initial=2**30) + ACK_BYTES
    requests_ns = lanes.ul_time_ns[carries_data & (lanes.ul_answers != NO_REPLY)]
    for gap_ns in _BURST_GAPS_NS if len(requests_ns) else ():
        bursts_ns = lanes.dl_time_ns[np.diff(lanes.dl_time_ns, prepend=-gap_ns) >= gap_ns]
        following = np.searchsorted(bursts_ns, requests_ns)
        waits_ms = (np.append(bursts_ns, 2**62)[following] - requests_ns) / 1e6
        answered = waits_ms <= _LONGEST_MS
        if len(np.unique(following[answered])) >= _CHAINED_SHARE * len(bursts_ns):
            # With several connections, some look too quick.
            return float(np.quantile(waits_ms[answered], 0.75))
    return None
