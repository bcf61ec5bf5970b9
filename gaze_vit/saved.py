"""A trained model, loaded for prediction."""

import importlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForImageClassification

from gaze_core.data.cache import resize
from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.overlay import draw_gaze
from gaze_core.data.regions import Region, from_config, open_blanked
from gaze_core.errors import GazeError
from gaze_core.hub.run_record import require_finished
from gaze_core.training.cpu import fast_linear
from gaze_core.training.processing import model_pixels, plain_processor, processor_size, saved_processor
from gaze_core.training.scores import positive_class
from gaze_vit.methods.pretrained import loading, pretrained_config
from gaze_vit.run_folder import parts_in_run
from oga_vit.attention import class_token_only
from oga_vit.backbones import SUPPORTED, Backbone

importlib.import_module("foi_vit")  # It registers its classes, so that no code from a model's folder has to run.
_BATCH = 8


class SavedModel:
    """A model folder or Hub id, on the best device, in evaluation mode."""

    def __init__(self, name: str | Path) -> None:
        self.folder = Path(name).expanduser()
        name = str(self.folder if self.folder.exists() else name)
        require_finished(self.folder)
        self.config = pretrained_config(name)
        with loading(name):
            model, report = AutoModelForImageClassification.from_pretrained(
                name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
            )
        if report["missing_keys"]:
            raise GazeError(f"{name} lacks the weight {min(report['missing_keys'])}. Name a trained classifier.")
        self.model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()
        self.processor = plain_processor(self.config, saved_processor(name))
        self.size = processor_size(self.processor)
        self.classes = tuple(self.config.id2label[number] for number in range(self.config.num_labels))
        self.regions = from_config(getattr(self.config, "hidden_regions", None))

    @property
    def positive(self) -> int | None:
        return positive_class(self.config)

    def pixels(self, case: Case, regions: Iterable[Region] = (), overlay: np.ndarray | None = None) -> np.ndarray:
        """uint8 (3, height, width), with the model's hidden regions and those among `regions` blanked.

        `overlay` is the case's entry in `overlay_points`, for a model that needs one.
        """
        pixels = resize(open_blanked(case.path, (*self.regions, *regions)), self.size)
        if overlay is None:
            return pixels
        return draw_gaze(pixels, overlay)

    def inputs(self, pixels: np.ndarray | Tensor) -> Tensor:
        """A uint8 batch as the model's `pixel_values`."""
        return model_pixels(torch.as_tensor(pixels).to(self.model.device), self.model, self.processor)

    def probabilities(self, pixels: np.ndarray | Tensor) -> np.ndarray:
        """(batch, classes) for a uint8 batch."""
        with ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            stack.enter_context(fast_linear(self.model))
            if self.config.model_type in SUPPORTED:
                stack.enter_context(class_token_only(Backbone(self.model)))
            return self.model(pixel_values=self.inputs(pixels)).logits.cpu().double().softmax(-1).numpy()

    def probabilities_of(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """(images, classes) for any number of `pixels`, a batch at a time."""
        waiting: Iterator[np.ndarray] = iter(images)
        found = [np.empty((0, len(self.classes)))]
        while batch := list(islice(waiting, _BATCH)):
            found.append(self.probabilities(np.stack(batch)))
        return np.concatenate(found)

    def parts(self, cohort: Cohort) -> list[str | None]:
        """For each case, the part of the model's own run that held its pixels or its patient, or None."""
        return parts_in_run(self.folder, cohort, self.regions)
