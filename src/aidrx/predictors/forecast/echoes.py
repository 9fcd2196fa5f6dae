"""What has lately followed a burst: a running histogram of downlink packets by their lag behind one.

After a downlink burst it shows a stream's frame period, and after an uplink burst a server's round trip.
Both differ from one capture to the next, so they are measured as the traffic passes, and not trained in.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline, vectorised
from aidrx.predictors.lstm import Array

LAGS, _LAG_NS = 128, 1_250_000
_REMEMBERED = 8
_BURST_GAP_NS = 4_000_000
_FADE = 1 - 1 / 128  # for each burst


class Echo:
    bursts: int
    last_ns: int
    weight: float
    """Of the latest burst. It grows, which fades the earlier ones without touching them."""
    total: float
    began_ns: Annotated[NDArray[np.int64], _REMEMBERED]
    packets: Annotated[NDArray[np.float32], LAGS]
    """Summed up to the end of each lag."""


@inline
def note_cause(echo: Echo, time_ns: int) -> None:
    """Take in a packet of the direction whose bursts this histogram follows."""
    if echo.bursts == 0 or time_ns - echo.last_ns > _BURST_GAP_NS:
        echo.began_ns[echo.bursts & (_REMEMBERED - 1)] = time_ns
        echo.bursts += 1
        echo.weight = max(echo.weight / _FADE, 1.0)
        echo.total += echo.weight
        if echo.weight > 1e6:
            for lag in range(LAGS):
                echo.packets[lag] /= echo.weight
            echo.total, echo.weight = echo.total / echo.weight, 1.0
    echo.last_ns = time_ns


@vectorised
def note_effect(echo: Echo, time_ns: int) -> None:
    """Take in a downlink packet."""
    for age in range(min(echo.bursts, _REMEMBERED)):
        lag = max(time_ns - echo.began_ns[(echo.bursts - 1 - age) & (_REMEMBERED - 1)], 0) // _LAG_NS
        if lag >= LAGS:
            return
        weight = np.float32(echo.weight)
        for later in range(LAGS):
            echo.packets[later] += weight if later >= lag else np.float32(0)


@inline
def expected_rates(echo: Echo, time_ns: int, edges_ms: NDArray[np.float64], rates: Array) -> None:
    """Packets per ms between each pair of edges, if the latest burst is followed as the earlier ones were."""
    start = max(time_ns - echo.began_ns[(echo.bursts - 1) & (_REMEMBERED - 1)], 0) / _LAG_NS
    before, scale = 0.0, 1 / (echo.total + 4 * echo.weight + 1e-9)
    for edge in range(len(edges_ms)):
        position = min(start + edges_ms[edge] * (1e6 / _LAG_NS), LAGS - 1e-6)
        lag = np.uint64(position)
        earlier = echo.packets[lag - np.uint64(1)] if lag else np.float32(0)
        packets = earlier + (echo.packets[lag] - earlier) * (position - np.float64(lag))
        if edge:
            rates[edge - 1] = max(packets - before, 0.0) * scale / (edges_ms[edge] - edges_ms[edge - 1])
        before = packets
