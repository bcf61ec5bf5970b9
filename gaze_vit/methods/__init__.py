"""One module a method. A recipe's `method:` is the module's name, and the module names its class `METHOD`."""

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, ViTImageProcessorPil

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.training.arguments import GazeTrainingArguments
from gaze_core.training.trainer import GazeTrainer


@dataclass
class Method(GazeTrainingArguments):
    """A method's settings, each a flag, and all that it declares. Nothing else asks which method it holds.

    It must give `size` and `build`. `uses_gaze`, `controls` and the card's `description` are inherited.
    """

    Trainer: ClassVar[type[GazeTrainer]] = GazeTrainer
    model_types: ClassVar[tuple[str, ...]] = ()
    """The `model_type`s that it trains, and whose saved models it speaks for."""
    gaze_flags: ClassVar[tuple[str, ...]] = ()
    """The flags that change nothing where no gaze is used."""

    def __init_subclass__(cls) -> None:
        cls.method = cls.__module__.rpartition(".")[2]

    # Training

    @property
    def size(self) -> Size:
        """(height, width) of the model's input."""
        raise NotImplementedError(f"The method {self.method} must give its `size`.")

    def build(self, cohort: Cohort, split: Split) -> tuple[PreTrainedModel, ViTImageProcessorPil | None]:
        """A new model and its image processor. The random generators are seeded."""
        raise NotImplementedError(f"The method {self.method} must `build` its model.")

    def begin_run(self, trainer: Any, cohort: Cohort, split: Split) -> None:
        """Add the files and callbacks of a run that has an output folder."""

    def measures(self, validation: Cohort) -> tuple[str, ...]:
        """What evaluation logs beside the classification scores. Any of them may choose the epoch."""
        return "loss", "label_loss"

    def notes(self, config: PreTrainedConfig) -> list[str]:
        """Lines for the printed summary."""
        return []

    # Studies

    @property
    def needs_gaze_to_predict(self) -> bool:
        return False

    @property
    def rivals(self) -> Mapping[str, Mapping[str, Any]]:
        """By name, the flags of each gaze-free model that it must beat beside its own twin."""
        return {}

    def options(self, flag: str, listed: Any, cohort: Cohort) -> list[tuple[Any, int | None]]:
        """The values that a recipe lists under `choose`, each with the case whose gaze it builds into the model."""
        if not (isinstance(listed, list) and listed):
            raise GazeError(f"Under `study:`, choose.{flag} must be a list of values, such as [0.01, 0.1].")
        return [(value, None) for value in listed]

    def why_untrainable(self, cohort: Cohort) -> str | None:
        """Why the method cannot train on these cases, although they have gaze."""
        return None

    # Saved models

    @staticmethod
    def predictor(model: PreTrainedModel) -> nn.Module:
        """What gives the model's logits most quickly."""
        return model

    @staticmethod
    def unscorable(config: PreTrainedConfig, cohort: Cohort) -> np.ndarray:
        """Which cases the model must not be scored on."""
        return np.zeros(len(cohort), dtype=bool)

    @staticmethod
    def maps(config: PreTrainedConfig, size: Size) -> tuple[tuple[str, ...], tuple[int, int]]:
        """The maps that explain the model, the most faithful first, and their (rows, columns)."""
        known = dict.fromkeys(kind for name in method_names() for kind in find_method(name).model_types)
        raise GazeError(
            f"No map is defined for a model of the type '{config.model_type}'. Explain one of: {', '.join(known)}."
        )


ATTENTION_MAPS = ("relevance", "rollout", "class_token", "marginal")


def method_names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__)]


def find_method(name: str) -> type[Method]:
    """The class of one of `method_names`."""
    return importlib.import_module(f"{__name__}.{name}").METHOD


def method_of(config: PreTrainedConfig) -> type[Method]:
    """The method that trained a saved model. For one that names none that is installed, the plainest of its type."""
    known = [one for one in map(find_method, method_names()) if config.model_type in one.model_types]
    named = [one for one in known if one.method == getattr(config, "trained_by", None)]
    return next(iter(named or [one for one in known if not set(one.__mro__[1:]) & set(known)]), Method)
