"""Making the named policies for one trace: whatever learns, learns on its first half."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from aidrx._checks import check_choice
from aidrx._files import PathLike
from aidrx.engine.contract import Policy
from aidrx.errors import InputError
from aidrx.policies.ai_drx import AiDrx
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.lte_drx import LteDrx
from aidrx.predictors import LstmPredictor, Predictor, gaps_ms, naive_predictors
from aidrx.trace import Trace
from aidrx.tuning.scoring import Setup
from aidrx.tuning.thresholds import best_ai_drx, best_lte_drx

POLICIES = ("always-on", "baseline", "cdrx", "lte-drx", "ai-drx")
# These are scored on the second half only.
LEARNERS = ("ai-drx",)
_SETTINGS = {"cdrx": Cdrx, "lte-drx": LteDrx, "ai-drx": AiDrx}
_CDRX_NEEDS = ("long_cycle_ms", "inactivity_ms", "on_duration_ms")

PredictorLike = Predictor | PathLike


@dataclass(frozen=True, kw_only=True)
class Study:
    trace: Trace
    setup: Setup
    predictor: PredictorLike = "lstm"
    """For `ai-drx`: "lstm" to train one, a naive predictor's name, a model file, or a `Predictor`."""

    @cached_property
    def halves(self) -> tuple[Trace, Trace]:
        return self.trace.halves()

    @cached_property
    def gap_predictor(self) -> Predictor:
        if isinstance(self.predictor, Predictor):
            return self.predictor
        if self.predictor == "lstm":
            from aidrx.training.gaps import train_predictor  # JAX takes a second to import

            return train_predictor(self.halves[0], seed=self.setup.seed)
        gaps = gaps_ms(self.halves[0])
        naive = naive_predictors(float(gaps.mean()) if len(gaps) else 0)
        return naive.get(str(self.predictor)) or LstmPredictor.load(self.predictor)

    def policy(self, name: str, **settings: Any) -> Policy:
        """The policy of that name, with the given settings and otherwise its defaults."""
        check_choice("the policy", name, POLICIES)
        takes = {field.name for field in fields(_SETTINGS[name])} if name in _SETTINGS else set()
        if name == "baseline" and isinstance(self.setup.baseline, Cdrx):
            takes = {"start_offset_ms"}
        if unknown := settings.keys() - takes:
            raise InputError(f"{name} has no setting {min(unknown)}")
        capped: dict[str, Any] = {"max_sleep_ms": self.setup.max_sleep_ms} | settings
        match name:
            case "always-on":
                return AlwaysOn()
            case "baseline":
                baseline = self.setup.baseline
                return baseline.at_offset(**settings) if settings and isinstance(baseline, Cdrx) else baseline
            case "cdrx":
                if missing := [each for each in _CDRX_NEEDS if each not in settings]:
                    raise InputError(f"cdrx needs {' and '.join(missing)}")
                return Cdrx(**settings)
            case "lte-drx":
                return LteDrx(**capped)
            case _:
                return AiDrx(predictor=self.gap_predictor, **capped)

    def best(self, name: str) -> Policy:
        """The policy of that name, with the settings that serve the target best on the first half."""
        match name:
            case "lte-drx":
                return best_lte_drx(self.halves[0], self.setup)
            case "ai-drx":
                return best_ai_drx(self.gap_predictor, self.halves[0], self.setup)
            case _:
                return self.policy(name)
