"""Which label is worth its price? Active learning by expected value of sample information."""

from importlib import import_module

# Spelled out, and names loaded on first use, so that `labelworth --help` imports neither
# `typing` nor NumPy.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from labelworth.errors import AccessError as AccessError
    from labelworth.errors import BudgetError as BudgetError
    from labelworth.errors import ConflictError as ConflictError
    from labelworth.errors import InputError as InputError
    from labelworth.errors import LabelworthError as LabelworthError
    from labelworth.errors import ModelError as ModelError
    from labelworth.errors import NetworkError as NetworkError
    from labelworth.errors import ServiceError as ServiceError
    from labelworth.errors import StorageError as StorageError
    from labelworth.fine_tuning import fine_tune as fine_tune
    from labelworth.fine_tuning import tune_encoder as tune_encoder
    from labelworth.learner import Learner as Learner
    from labelworth.learner import Query as Query
    from labelworth.learner.custom_strategy import StrategyView as StrategyView
    from labelworth.losses import LabelCosts as LabelCosts
    from labelworth.losses import NumberLoss as NumberLoss
    from labelworth.pay import PerHour as PerHour
    from labelworth.pay import PerItem as PerItem
    from labelworth.pay import PerSentence as PerSentence
    from labelworth.pay import PerWord as PerWord
    from labelworth.pay import TimeModel as TimeModel
    from labelworth.project import open as open
    from labelworth.saved import load_model as load_model
    from labelworth.simulation import simulate as simulate
    from labelworth.sources import Source as Source
    from labelworth.tasks.scale import Scale as Scale
    from labelworth.utility import Utility as Utility

_HOMES = {
    "AccessError": "errors",
    "BudgetError": "errors",
    "ConflictError": "errors",
    "InputError": "errors",
    "LabelworthError": "errors",
    "ModelError": "errors",
    "NetworkError": "errors",
    "ServiceError": "errors",
    "StorageError": "errors",
    "LabelCosts": "losses",
    "Learner": "learner",
    "NumberLoss": "losses",
    "PerHour": "pay",
    "PerItem": "pay",
    "PerSentence": "pay",
    "PerWord": "pay",
    "Query": "learner",
    "Scale": "tasks.scale",
    "Source": "sources",
    "StrategyView": "learner.custom_strategy",
    "TimeModel": "pay",
    "Utility": "utility",
    "fine_tune": "fine_tuning",
    "load_model": "saved",
    "open": "project",
    "simulate": "simulation",
    "tune_encoder": "fine_tuning",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"labelworth.{_HOMES[name]}"), name)
    if name in ("contract", "coopt", "exact", "models", "types"):
        return import_module(f"labelworth.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("labelworth")
    raise AttributeError(f"module 'labelworth' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])
