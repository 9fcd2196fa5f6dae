"""When each exchange began and ended in a run."""

import numpy as np
from numpy.typing import NDArray

from aidrx._jit import kernel
from aidrx.causes import Index, Times
from aidrx.engine.link import NEVER_NS
from aidrx.engine.state import Buffer
from aidrx.trace import Trace

Orders = tuple[Index, Index]
"""Which packet stands at each place of the downlink buffer, and of the uplink one."""


def exchange_spans(trace: Trace, dl: Buffer, ul: Buffer, orders: Orders) -> tuple[Times, Times]:
    """From the device's first packet until the network's last is delivered. Only the packets in `orders` count."""
    lanes, count = trace.lanes, len(trace.exchanges)
    start_ns, end_ns = np.full(count + 1, NEVER_NS), np.zeros(count + 1, np.int64)
    if count:
        _spans(dl, ul.time_ns, *orders, lanes.dl_exchange, lanes.ul_exchange, start_ns, end_ns)
    return start_ns[:-1], end_ns[:-1]


def weighted_times_ms(trace: Trace, dl: Buffer, ul: Buffer, orders: Orders) -> NDArray[np.float64]:
    """Each exchange's time, times its weight. It is 0 for one that `orders` do not hold."""
    start_ns, end_ns = exchange_spans(trace, dl, ul, orders)
    return np.asarray(np.maximum(end_ns - start_ns, 0) / 1e6 * trace.exchanges.weights)


@kernel
def _spans(
    dl: Buffer,
    ul_time_ns: Times,
    dl_order: Index,
    ul_order: Index,
    dl_exchange: Index,
    ul_exchange: Index,
    start_ns: Times,
    end_ns: Times,
) -> None:
    """The last places take the packets that are in no exchange."""
    for place in range(len(ul_order) - 1, -1, -1):
        start_ns[ul_exchange[np.uint64(ul_order[place])]] = ul_time_ns[place]
    for place in range(len(dl_order)):
        exchange = dl_exchange[np.uint64(dl_order[place])]
        end_ns[exchange] = max(end_ns[exchange], dl.time_ns[place] + dl.delay_ns[place])
