"""The conditions that all policies of one job share, and running a policy under them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from aidrx.engine.contract import Policy
from aidrx.engine.result import Result
from aidrx.engine.run import Run
from aidrx.gnb.nr import Nr
from aidrx.gnb.profile import Gnb
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.reference import Fixed, reference_drx
from aidrx.radio.cell import Cell
from aidrx.radio.qos import Target
from aidrx.scoring.chains import round_trip_ms
from aidrx.scoring.offsets import at_offsets
from aidrx.scoring.score import Score
from aidrx.scoring.target import Limits, Waits
from aidrx.trace import Trace


@dataclass(frozen=True, kw_only=True)
class Setup:
    cell: Cell
    target: Target = field(default_factory=Target)
    baseline: Fixed
    gnb: Gnb = field(default_factory=Nr)
    seed: int = 0
    notes: tuple[str, ...] = ()
    """What was assumed in making it."""
    round_trip_ms: float = 0
    """Of the traffic's chains of requests, if it shows any."""

    def suited_to(self, *traces: Trace) -> "Setup":
        """With the target settled as interactive or not by the traffic to be learnt from, unless the user has."""
        if self.target.interactive is False:
            return self
        found = [each for each in map(round_trip_ms, traces) if each is not None]
        target = replace(self.target, interactive=self.target.interactive or bool(found))
        return replace(self, target=target, round_trip_ms=max(found, default=0))

    @property
    def reference(self) -> Fixed:
        return reference_drx(self.target.radio_budget_ms)

    @property
    def max_sleep_ms(self) -> float:
        return self.target.sleep_cap_ms(self.cell.harq_turnaround_ms)

    def run(self, policy: Policy, trace: Trace, *, timeline: bool = False) -> Result:
        run = Run(policy, trace, self.cell, seed=self.seed, timeline=timeline)
        return run.finish(self.target.radio_budget_ms)

    def score(self, policy: Policy, trace: Trace, *, workers: int = 1) -> Score:
        """Run `policy` at each offset that the gNB might pick."""

        def run(variant: Policy) -> Result:
            result = self.run(variant, trace)
            _ = result.figures  # worked out here, so that the threads share that too
            return result

        variants = at_offsets(policy, self.cell)
        with ThreadPoolExecutor(workers) as pool:
            return Score.of(policy, (pool.map if min(workers, len(variants)) > 1 else map)(run, variants))

    def limits(self, trace: Trace, reference: Score | None = None) -> Limits:
        """`reference` is the reference's score on this trace, if that is already known."""
        reference_ms = (reference or self.score(self.reference, trace)).mean_delay_ms
        no_drx = Waits.of(self.run(AlwaysOn(), trace).figures)
        return Limits(target=self.target, cell=self.cell, no_drx=no_drx, reference_ms=reference_ms)
