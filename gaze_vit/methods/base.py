"""What `fit` needs to know of a method."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.training.trainer import GazeTrainer
from gaze_vit import methods


class Method(ABC):
    """A module of this package names its subclass `METHOD`. `Arguments`, a `GazeTrainingArguments`, has its flags."""

    Arguments: ClassVar[Any]
    Trainer: ClassVar[type[GazeTrainer]] = GazeTrainer

    def __init__(self, args: Any) -> None:
        self.args = args

    @property
    @abstractmethod
    def size(self) -> Size:
        """(height, width) of the model's input."""

    @abstractmethod
    def build(self, cohort: Cohort, split: Split) -> tuple[Any, Any]:
        """A new model and its image processor. The random generators are seeded."""

    def callbacks(self, trainer: Any, validation: Cohort) -> list[Any]:
        """Callbacks for a run that has an output folder."""
        return []

    @staticmethod
    def unscorable(config: Any, cohort: Cohort) -> np.ndarray:
        """Which cases a model with this config must not be scored on."""
        return np.zeros(len(cohort), dtype=bool)

    def extra_results(self, trainer: Any, test: Cohort) -> dict[str, Any]:
        """More entries for all_results.json."""
        return {}

    @staticmethod
    def notes(config: Any) -> list[str]:
        """Lines for the printed summary."""
        return []


def method_names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(methods.__path__) if found.name not in ("base", "pretrained")]


def find_method(name: str) -> type[Method]:
    """The class of one of `method_names`."""
    return importlib.import_module(f"{methods.__name__}.{name}").METHOD
