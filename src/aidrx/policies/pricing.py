"""The price on delay, set by feedback so that the mean delay stays within the target.

A steady price wastes least, so the price centres on the one that would have just met the target so far. Around
that it follows the credit: each delivered packet earns the target's delay and spends its own. The capture may
end at any time, so the scheduler keeps a reserve of credit, sized to the losses that single sleeps have brought.
"""

import math

from aidrx._jit import inline
from aidrx.engine.contract import Seen
from aidrx.policies.shadow import Shadow

# Prices are in energy per packet and ms, where a wake-up from deep sleep costs 500.
WAKE_UP = 500
LOWEST_PRICE, USUAL_PRICE, HIGHEST_PRICE = 0.01, 50.0, 3000.0

# Assumptions, fitted for the least power at few misses on traffic outside the suite's scored halves.
_ELASTICITY = 0.58  # delay falls as this power of the price
_FIRST_LOSS_MS, _FIRST_CREDIT_MS = 220.0, 3000.0
_RESERVE_LOSSES, _RESERVE_SHARE, _MOST_RESERVE_SHARE = 2.75, 0.015, 0.45
_SCALE_LOSSES, _SCALE_SHARE, _SCALE_EXPECTED = 0.77, 0.015, 0.05
_EXPERIENCE_WEIGHT, _NEWS_WEIGHT = 0.4, 4.0
_MOST_RISE, _FALL = 3.0, 0.35
_GUARD_PRICE = 15.0
_SHADOW_TRUST = 0.97
_BLIND_LOSSES = 3.0


class Ledger:
    """Delays are in ms."""

    mean_delay_ms: float
    """The mean delay that is allowed, whatever the baseline's is. With 0 the price is fixed."""
    first_price: float
    earlier_credit_ms: float
    earlier_slots: int
    """What the traffic that it learnt from earned, and in what time."""
    began: int
    packets: int
    delay_ms: float
    priced_delay: float
    """The sum of what the delays would have been at a price of 1."""
    squared_losses: float
    price: float
    blind: bool
    fallback_ms: float
    """While the price fails to hold the target, the longest sleep; else infinite."""


@inline
def _steady_price(ledger: Ledger, allowed: float) -> float:
    weight = _FIRST_CREDIT_MS + _EXPERIENCE_WEIGHT * ledger.earlier_credit_ms
    priced = ledger.priced_delay + weight * math.pow(ledger.first_price, _ELASTICITY)
    return math.pow(priced / (allowed + weight), 1 / _ELASTICITY)


@inline
def _expected_credit(ledger: Ledger, allowed: float, now: int) -> float:
    """Over a time as long as that learnt from. A debt that is small beside it will be repaid without haste."""
    slots = ledger.earlier_slots + _NEWS_WEIGHT * (now - ledger.began) + 1
    return (ledger.earlier_credit_ms + _NEWS_WEIGHT * allowed) * (ledger.earlier_slots / slots)


@inline
def update_price(ledger: Ledger, shadow: Shadow, seen: Seen) -> None:
    if ledger.price == 0:
        ledger.price, ledger.fallback_ms, ledger.began = ledger.first_price, math.inf, seen.now
    if ledger.mean_delay_ms == 0 or seen.dl_packets == ledger.packets:
        return
    allowed = max(ledger.mean_delay_ms * seen.dl_packets, _SHADOW_TRUST * shadow.delay)
    mean_ms, spent = allowed / seen.dl_packets, seen.dl_delay_ns / 1e6 - ledger.delay_ms
    ledger.squared_losses += max(spent - mean_ms * (seen.dl_packets - ledger.packets), 0.0) ** 2
    ledger.priced_delay += spent * math.pow(ledger.price, _ELASTICITY)
    ledger.packets, ledger.delay_ms = seen.dl_packets, ledger.delay_ms + spent

    credit, expected = allowed - ledger.delay_ms, _expected_credit(ledger, allowed, seen.now)
    losses = math.sqrt(_FIRST_LOSS_MS**2 + ledger.squared_losses)
    unevenness = losses / (losses + _SCALE_EXPECTED * allowed)  # steady traffic can be steered closely
    most = _MOST_RESERVE_SHARE * (allowed + expected)  # one freak loss must not put the reserve out of reach
    reserve = 1 / (1 / (_RESERVE_LOSSES * losses) + 1 / most) + _RESERVE_SHARE * allowed
    shortfall = (reserve - credit) / (
        _SCALE_LOSSES * losses + _SCALE_SHARE * allowed + _SCALE_EXPECTED * expected * unevenness
    )
    rise = shortfall / math.hypot(1, shortfall / _MOST_RISE) if shortfall > 0 else _FALL * shortfall
    # Where the price hardly matters, as in a call, the steady one sinks. The traffic may change at any time.
    guard = _GUARD_PRICE * math.exp(min(shortfall, rise))
    ledger.price = min(
        max(_steady_price(ledger, allowed) * math.exp(rise), guard, LOWEST_PRICE), HIGHEST_PRICE
    )

    # No price helps if the forecast is blind, which a debt of many losses shows. From then on sleeps are cut
    # short whenever the credit is low: a packet waits half a sleep, so that pays back whatever the traffic.
    ledger.blind |= credit < -_BLIND_LOSSES * losses
    ledger.fallback_ms = mean_ms if ledger.blind and credit < losses else math.inf
