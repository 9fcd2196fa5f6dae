"""The price on delay, set by feedback so that the mean delay stays within the target.

Each delivered packet earns the target's delay and spends its own. The capture may end at any time, so the
scheduler keeps a reserve of such credit, sized to the losses that single wake-ups have brought. The price
rises as the credit falls below the reserve, and falls as it grows past it.
"""

import math

from aidrx._jit import inline
from aidrx.engine.contract import Seen
from aidrx.policies.shadow import Shadow

# Prices are in energy per packet and ms, where a wake-up from deep sleep costs 500.
WAKE_UP = 500
LOWEST_PRICE, USUAL_PRICE, HIGHEST_PRICE = 0.01, 55.0, 3000.0
# Assumptions, fitted for the least power at few misses on traffic outside the suite's scored halves.
FIRST_LOSS_MS = 300.0
_RESERVE_LOSSES, _RESERVE_SHARE, _MOST_RESERVE_SHARE = 1.8, 0.01, 0.45
_SCALE_LOSSES, _SCALE_SHARE = 1.0, 0.018
_MOST_RISE = 4.0
_SHADOW_TRUST = 0.97
_BLIND_LOSSES = 3.0


class Ledger:
    """Delays are in ms."""

    usual_price: float
    mean_delay_ms: float
    """The mean delay that is allowed, whatever the baseline's is. With 0 the price is fixed."""
    first_loss_ms: float
    squared_losses: float
    packets: int
    delay_ms: float
    price: float
    blind: bool
    fallback_ms: float
    """While the price fails to hold the target, the longest sleep; else infinite."""


@inline
def update_price(ledger: Ledger, shadow: Shadow, seen: Seen) -> None:
    if ledger.mean_delay_ms == 0:
        ledger.price, ledger.fallback_ms = ledger.usual_price, math.inf
    if ledger.mean_delay_ms == 0 or (seen.dl_packets == ledger.packets and ledger.price > 0):
        return
    delay_ms = seen.dl_delay_ns / 1e6
    allowed = max(ledger.mean_delay_ms * seen.dl_packets, _SHADOW_TRUST * shadow.delay)
    mean_ms = allowed / max(seen.dl_packets, 1)
    loss = delay_ms - ledger.delay_ms - mean_ms * (seen.dl_packets - ledger.packets)
    ledger.squared_losses += max(loss, 0.0) ** 2
    ledger.packets, ledger.delay_ms = seen.dl_packets, delay_ms

    losses, credit = math.sqrt(ledger.first_loss_ms**2 + ledger.squared_losses), allowed - delay_ms
    # One freak loss must not raise the reserve out of reach.
    most = _MOST_RESERVE_SHARE * allowed + 4 * _RESERVE_LOSSES * ledger.first_loss_ms
    reserve = 1 / (1 / (_RESERVE_LOSSES * losses) + 1 / most) + _RESERVE_SHARE * allowed
    shortfall = (reserve - credit) / (_SCALE_LOSSES * losses + _SCALE_SHARE * allowed)
    rise = _MOST_RISE * math.tanh(shortfall / _MOST_RISE) if shortfall > 0 else max(shortfall, -20.0)
    ledger.price = min(max(ledger.usual_price * math.exp(rise), LOWEST_PRICE), HIGHEST_PRICE)
    # No price helps if the forecast is blind, which a debt of many losses shows. From then on sleeps are cut
    # short whenever the credit is low: a packet waits half a sleep, so that pays back whatever the traffic.
    ledger.blind |= credit < -_BLIND_LOSSES * losses
    ledger.fallback_ms = mean_ms if ledger.blind and credit < losses else math.inf
