"""The learned scheduler. It forecasts the traffic, puts a price on delay, and plans the cheapest wake-ups."""

from aidrx.policies.learned.aims import Aims
from aidrx.policies.learned.any_slot import Learned

__all__ = ["Aims", "Learned"]
