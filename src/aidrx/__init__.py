"""How a 5G phone should sleep (DRX), from a packet capture and a delay target.

The names below load on first use, so that importing the package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from aidrx._version import __version__ as __version__

_PUBLIC = {
    "AiDrx": "policies.ai_drx",
    "Aims": "policies.brain",
    "AlwaysOn": "policies.always_on",
    "Beams": "radio.beams",
    "Cdrx": "policies.cdrx",
    "Cell": "radio.cell",
    "Comparison": "jobs.comparison",
    "Controller": "live.controller",
    "CustomPolicy": "policies.custom",
    "Fleet": "fleet",
    "Forecaster": "predictors.forecast",
    "InputError": "errors",
    "LastGap": "predictors",
    "Learned": "policies.learned",
    "LearnedRel17": "policies.learned_rel17",
    "LstmPredictor": "predictors",
    "LteDrx": "policies.lte_drx",
    "MeanGap": "predictors",
    "Models": "predictors.models",
    "MovingAverage": "predictors",
    "PowerModel": "radio.power",
    "Predictor": "predictors",
    "Result": "engine.result",
    "Target": "radio.qos",
    "Trace": "trace",
    "Tuning": "jobs.tuning",
    "charts": "report",
    "compare": "jobs.compare",
    "emulate": "emulator.emulation",
    "generate": "generators",
    "inspect": "readers",
    "load_cell": "gnb.cell_file",
    "lower_bound": "scoring.bound",
    "plan_fleet": "fleet",
    "read_devices": "readers",
    "read_trace": "readers",
    "reproduce": "paper",
    "score_predictor": "predictors",
    "simulate": "jobs.simulate",
    "train": "jobs.train",
    "train_predictor": "training.gaps",
    "tune": "jobs.tune",
    "write_report": "report",
    "write_trace": "readers",
}
__all__ = sorted(_PUBLIC)

if TYPE_CHECKING:
    from aidrx.emulator.emulation import emulate as emulate
    from aidrx.engine.result import Result as Result
    from aidrx.errors import InputError as InputError
    from aidrx.fleet import Fleet as Fleet
    from aidrx.fleet import plan_fleet as plan_fleet
    from aidrx.generators import generate as generate
    from aidrx.gnb.cell_file import load_cell as load_cell
    from aidrx.jobs.compare import compare as compare
    from aidrx.jobs.comparison import Comparison as Comparison
    from aidrx.jobs.simulate import simulate as simulate
    from aidrx.jobs.train import train as train
    from aidrx.jobs.tune import tune as tune
    from aidrx.jobs.tuning import Tuning as Tuning
    from aidrx.live.controller import Controller as Controller
    from aidrx.paper import reproduce as reproduce
    from aidrx.policies.ai_drx import AiDrx as AiDrx
    from aidrx.policies.always_on import AlwaysOn as AlwaysOn
    from aidrx.policies.brain import Aims as Aims
    from aidrx.policies.cdrx import Cdrx as Cdrx
    from aidrx.policies.custom import CustomPolicy as CustomPolicy
    from aidrx.policies.learned import Learned as Learned
    from aidrx.policies.learned_rel17 import LearnedRel17 as LearnedRel17
    from aidrx.policies.lte_drx import LteDrx as LteDrx
    from aidrx.predictors import LastGap as LastGap
    from aidrx.predictors import LstmPredictor as LstmPredictor
    from aidrx.predictors import MeanGap as MeanGap
    from aidrx.predictors import MovingAverage as MovingAverage
    from aidrx.predictors import Predictor as Predictor
    from aidrx.predictors import score_predictor as score_predictor
    from aidrx.predictors.forecast import Forecaster as Forecaster
    from aidrx.predictors.models import Models as Models
    from aidrx.radio.beams import Beams as Beams
    from aidrx.radio.cell import Cell as Cell
    from aidrx.radio.power import PowerModel as PowerModel
    from aidrx.radio.qos import Target as Target
    from aidrx.readers import inspect as inspect
    from aidrx.readers import read_devices as read_devices
    from aidrx.readers import read_trace as read_trace
    from aidrx.readers import write_trace as write_trace
    from aidrx.report import charts as charts
    from aidrx.report import write_report as write_report
    from aidrx.scoring.bound import lower_bound as lower_bound
    from aidrx.trace import Trace as Trace
    from aidrx.training.gaps import train_predictor as train_predictor
else:

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module 'aidrx' has no attribute {name!r}")
        return getattr(import_module(f"aidrx.{_PUBLIC[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
