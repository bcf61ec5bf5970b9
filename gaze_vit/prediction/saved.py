"""A trained model, loaded for prediction."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import foi_vit  # noqa: F401  It registers its classes, so that no code from a model's folder has to run.
from gaze_core.data.cache import resize
from gaze_core.data.cohort import Case
from gaze_core.data.model_views import ModelViews
from gaze_core.data.overlay import draw_gaze
from gaze_core.errors import GazeError
from gaze_core.runs.folder import Run
from gaze_core.scores import classes_of, positive_class
from gaze_core.training.cpu import fast_linear
from gaze_core.training.devices import announced, best_device
from gaze_core.training.pretrained import load_classifier, pretrained_config
from gaze_core.training.processing import model_pixels, plain_processor, processor_size, saved_processor
from gaze_core.training.scoped import reusing_memory
from gaze_core.work import batches
from gaze_vit.methods import method_of

_BATCH = 8


class SavedModel:
    """A model folder or Hub id, on the best device, in evaluation mode."""

    def __init__(self, name: str | Path, use_cpu: bool = False, **options: Any) -> None:
        self.run = Run(name)
        self.run.require_finished()
        name = str(self.run.path if self.run.path.exists() else name)
        config = pretrained_config(name)
        is_ours = hasattr(config, "hidden_regions")
        if len(classes_of(config)) < 2 or not (is_ours or config.problem_type in (None, "single_label_classification")):
            raise GazeError(f"{name} does not pick one of several classes. Train it on yours, as --model_name_or_path.")
        self.model, absent = load_classifier(name, config, **options)
        if absent:
            raise GazeError(f"{name} lacks the weight {min(absent)}. Name a trained classifier.")
        self.config, self.method = self.model.config, method_of(self.model.config)
        self._predictor = self.method.predictor(self.model).to(announced(best_device(use_cpu))).eval()
        self.processor = plain_processor(self.config, saved_processor(name))
        self.size = processor_size(self.processor)
        self.classes, self.views = classes_of(self.config), ModelViews.of(self.config)

    @property
    def positive(self) -> int | None:
        return positive_class(self.config)

    def pixels(self, case: Case, overlay: np.ndarray | None = None) -> np.ndarray:
        """uint8 (3, height, width) of a case that `views` was applied to, under its entry in `overlay_points`."""
        pixels = resize(case.open(), self.size)
        return pixels if overlay is None else draw_gaze(pixels, overlay)

    def inputs(self, pixels: np.ndarray | Tensor) -> Tensor:
        """A uint8 batch as the model's `pixel_values`."""
        return model_pixels(torch.as_tensor(pixels).to(self.model.device), self.model, self.processor)

    def probabilities(self, pixels: np.ndarray | Tensor) -> np.ndarray:
        """(batch, classes) for a uint8 batch."""
        with torch.no_grad(), fast_linear(self.model):
            return self._predictor(pixel_values=self.inputs(pixels)).logits.cpu().double().softmax(-1).numpy()

    def probabilities_of(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """(images, classes) for any number of `pixels`, a batch at a time."""
        found = [np.empty((0, len(self.classes)))]
        with reusing_memory():
            for batch in batches(images, _BATCH):
                found.append(self.probabilities(np.stack(batch)))
        return np.concatenate(found)
