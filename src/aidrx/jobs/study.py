"""Making the named policies for one trace: whatever learns, learns on its first half."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from aidrx._checks import check_choice
from aidrx._files import PathLike
from aidrx.engine.contract import Policy
from aidrx.errors import InputError
from aidrx.policies.ai_drx import AiDrx
from aidrx.policies.always_on import AlwaysOn
from aidrx.policies.baseline import Fixed
from aidrx.policies.brain import Aims
from aidrx.policies.cdrx import Cdrx
from aidrx.policies.custom import load_policy, names_a_file
from aidrx.policies.learned import Learned
from aidrx.policies.lte_drx import LteDrx
from aidrx.predictors import Predictor, gaps_ms, naive_predictors
from aidrx.predictors.forecast import Forecaster
from aidrx.predictors.models import Models
from aidrx.radio.gnb import RELEASES, Gnb
from aidrx.scoring.bound import NO_SCHEDULE
from aidrx.scoring.evaluator import Evaluator
from aidrx.scoring.setup import Setup
from aidrx.trace import Trace
from aidrx.tuning.advice import WORTHWHILE_SAVING, Advice, advise
from aidrx.tuning.hindsight import best_in_hindsight
from aidrx.tuning.schedulers import best_rel17, calibrated
from aidrx.tuning.thresholds import best_ai_drx, best_lte_drx

# These are scored on the second half only.
LEARNERS = ("tuned", "ai-drx", "learned", "learned-rel17", "hindsight")
POLICIES = ("always-on", "baseline", "cdrx", "lte-drx", *LEARNERS)
_SETTINGS = {"cdrx": Cdrx, "lte-drx": LteDrx, "ai-drx": AiDrx}
_CDRX_NEEDS = ("long_cycle_ms", "inactivity_ms", "on_duration_ms")

PredictorLike = Predictor | PathLike
ModelLike = Models | PathLike | None


@dataclass(frozen=True, kw_only=True)
class Study:
    trace: Trace
    setup: Setup
    predictor: PredictorLike = "lstm"
    """For `ai-drx`: "lstm" to train one, a naive predictor's name, a model file, or a `Predictor`."""
    model: ModelLike = None
    """Networks from `train`, or their file, to use as they are in place of training on this trace."""
    start: Forecaster | None = None
    """The forecaster to fine-tune. By default the packaged one."""
    workers: int | None = None
    """The cores to tune on. By default all."""
    _by_release: dict[int, Advice] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def suited(self) -> Setup:
        """`setup`, with the target that the first half calls for. All that learns or is judged uses this."""
        return self.setup.suited_to(self.halves[0])

    @cached_property
    def halves(self) -> tuple[Trace, Trace]:
        return self.trace.halves()

    @cached_property
    def evaluators(self) -> tuple[Evaluator, Evaluator]:
        """Of fixed settings, on each half. Searches on one half share its runs."""
        first, second = (Evaluator([half], self.suited, workers=self.workers) for half in self.halves)
        return first, second

    @cached_property
    def advice(self) -> Advice:
        """What `tune` makes of the first half."""
        return advise(self.evaluators[0])

    @cached_property
    def hindsight(self) -> Fixed:
        return replace(best_in_hindsight(self.evaluators[1], [self.advice.policy]), name="hindsight")

    def best_fixed(self, release: int) -> Fixed:
        """What `tuned` would be on an NR gNB with all of that release: chosen on the first half."""
        return replace(self._advice_for(release).policy, name=f"tuned-rel{release}")

    def _advice_for(self, release: int) -> Advice:
        """That of the release before, unless this one saves more on the first half."""
        gnb = self.setup.gnb
        if gnb == Gnb(release=release):
            return self.advice
        if release not in self._by_release:
            advice = advise(self.evaluators[0], release=release)
            earlier = self._advice_for(release - 1) if release > RELEASES[0] else advice
            gains = 1 - advice.saving < (1 - earlier.saving) * (1 - WORTHWHILE_SAVING)
            self._by_release[release] = advice if gains or earlier.outcome == "unmet" else earlier
        return self._by_release[release]

    @cached_property
    def gap_predictor(self) -> Predictor:
        if isinstance(self.predictor, Predictor):
            return self.predictor
        if self.predictor == "lstm" and self.models.predictor:
            return self.models.predictor
        if self.predictor == "lstm":
            from aidrx.training.gaps import train_predictor  # JAX takes a second to import

            return train_predictor(self.halves[0], seed=self.setup.seed)
        gaps = gaps_ms(self.halves[0])
        naive = naive_predictors(float(gaps.mean()) if len(gaps) else 0)
        if found := naive.get(str(self.predictor)) or self._checked(self.predictor).predictor:
            return found
        raise InputError(f"{self.predictor} holds no gap predictor")

    @cached_property
    def models(self) -> Models:
        return self._checked(self.model or Models())

    def _checked(self, model: Models | PathLike) -> Models:
        models = model if isinstance(model, Models) else Models.load(model)
        models.check_unseen(self.trace)
        return models

    @cached_property
    def aims(self) -> Aims:
        """Of both learned schedulers: the forecaster and the price that suit the first half."""
        setup, learnt = self.suited, self.halves[0]
        aims = Aims.of(setup.target, setup.cell, setup.baseline)
        if not (forecaster := self.models.forecaster):
            from aidrx.training.scheduler import fine_tune  # JAX takes a second to import

            start = replace(aims, forecaster=self.start or aims.forecaster)
            forecaster = fine_tune(start, [learnt], setup.cell, seed=setup.seed)
        return calibrated(replace(aims, forecaster=forecaster), learnt, setup)

    def policy(self, name: str, **settings: Any) -> Policy:
        """The policy of that name, with the given settings and otherwise its defaults."""
        if names_a_file(name) and not settings:
            return load_policy(name)
        if name == "bound":
            raise InputError(NO_SCHEDULE)
        check_choice("the policy", name, POLICIES)
        takes = {each.name for each in fields(_SETTINGS[name])} if name in _SETTINGS else set()
        if isinstance(fixed := self._fixed(name), Cdrx):
            takes = {"start_offset_ms"}
        if unknown := settings.keys() - takes:
            raise InputError(f"{name} has no setting {min(unknown)}")
        if fixed:
            return fixed.at_offset(**settings) if settings and isinstance(fixed, Cdrx) else fixed
        capped: dict[str, Any] = {"max_sleep_ms": self.setup.max_sleep_ms} | settings
        match name:
            case "cdrx":
                if missing := [each for each in _CDRX_NEEDS if each not in settings]:
                    raise InputError(f"cdrx needs {' and '.join(missing)}")
                return Cdrx(**settings)
            case "lte-drx":
                return LteDrx(**capped)
            case "learned":
                return Learned(aims=self.aims)
            case "learned-rel17":
                return best_rel17(self.aims, self.halves[0], self.suited, workers=self.workers)
            case _:
                return AiDrx(predictor=self.gap_predictor, **capped)

    def _fixed(self, name: str) -> Fixed | None:
        """The policy of that name, if it is one whose settings are not the caller's to give."""
        match name:
            case "always-on":
                return AlwaysOn()
            case "baseline":
                return self.setup.baseline
            case "tuned":
                return replace(self.advice.policy, name=name)
            case "hindsight":
                return self.hindsight
        return None

    def best(self, name: str) -> Policy:
        """The policy of that name, with the settings that serve the target best on the first half."""
        match name:
            case "lte-drx":
                return best_lte_drx(self.halves[0], self.suited)
            case "ai-drx":
                return best_ai_drx(self.gap_predictor, self.halves[0], self.suited)
            case _:
                return self.policy(name)
