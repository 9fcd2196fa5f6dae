"""The few DRX settings that best serve many devices.

`plan` leads: `inputs` finds the files, `devices` reads them, `jobs` is the work on one device, and `candidates`
and `selection` choose the profiles. `dispatch` hands out the jobs that `saved` does not have yet, to `local` or
`cluster` workers.
"""

from aidrx.fleet.plan import plan_fleet
from aidrx.fleet.result import DeviceResult, Fleet, Profile

__all__ = ["DeviceResult", "Fleet", "Profile", "plan_fleet"]
