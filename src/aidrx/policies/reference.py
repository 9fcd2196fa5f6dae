"""3GPP's reference DRX, which the target follows. It is also the baseline of a user who names none."""

from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx

Fixed = Cdrx | AlwaysOn

# The least radio budget, then cycle, inactivity and on-duration, in ms. The first two rows are the reference
# settings of TR 38.840 8.2 for FTP and VoIP. The third, and the budgets, are assumptions.
_REFERENCES = ((180, 160, 100, 8), (50, 40, 10, 4), (25, 20, 10, 4))


def reference_drx(radio_budget_ms: float) -> Fixed:
    """3GPP's reference setting for a delay budget.

    >>> reference_drx(80).describe()
    'cycle 40, inactivity 10, on 4 ms'
    """
    for least_ms, cycle, inactivity, on in _REFERENCES:
        if radio_budget_ms >= least_ms:
            return Cdrx(long_cycle_ms=cycle, inactivity_ms=inactivity, on_duration_ms=on)
    return AlwaysOn()
