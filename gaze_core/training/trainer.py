"""The Trainer that every method builds on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import torch
from scipy.special import softmax
from transformers import TrainingArguments

from gaze_core.data.builder import as_cohort
from gaze_core.data.cohort import Cohort
from gaze_core.data.labels import label_key, positive_index
from gaze_core.data.regions import to_config
from gaze_core.errors import GazeError
from gaze_core.training.arguments import GazeTrainingArguments
from gaze_core.training.checkpoints import WholeCheckpoints
from gaze_core.training.cpu import fast_linear
from gaze_core.training.examples import Examples, overlay_points, set_overlay
from gaze_core.training.metrics import ClassificationScores
from gaze_core.training.processing import model_pixels, plain_processor, processor_size
from gaze_core.training.scores import positive_class
from gaze_core.training.terms import Batch, TermTrainer
from gaze_core.training.uploads import SafeUploads


class GazeTrainer(TermTrainer, SafeUploads, WholeCheckpoints):
    """A `Trainer` for image classifiers, with checkpoints that restore and uploads that are safe.

    Its data sets are parts of `load_data`'s result, or any whose rows hold `pixel_values` and `labels`. With the
    former, it resizes and normalises the images, and writes the classes and hidden regions into the model's config.
    """

    Arguments: type[GazeTrainingArguments] = GazeTrainingArguments
    train_dataset: Any
    processing_class: Any

    def __init__(self, model: Any = None, args: TrainingArguments | None = None, *more: Any, **kwargs: Any) -> None:
        if not isinstance(args, self.Arguments):
            given = {field.name: getattr(args, field.name) for field in fields(args) if field.init} if args else {}
            args = self.Arguments(**given)
        args.remove_unused_columns = False  # The gaze is no argument of the model, so it would be dropped.
        args._n_gpu = min(args._n_gpu, 1)  # Several GPUs take a process each: DataParallel would lose the attention.
        super().__init__(model, args, *more, **kwargs)
        self.compute_metrics: Any = self.compute_metrics or self._scores
        self._metric = ClassificationScores(keep_in_memory=True)
        self.training_cohort = as_cohort(self.train_dataset)
        if self.training_cohort is not None:
            self._describe(self.training_cohort)
            self.processing_class = plain_processor(self.model.config, self.processing_class)

    def examples(self, cohort: Cohort, purpose: str) -> Examples:
        """The rows that the model gets. `purpose` is "train", "validation" or "test"."""
        return Examples(cohort, processor_size(self.processing_class), overlay_points(self.model.config, cohort))

    @contextmanager
    def stepping(self, batch: Batch) -> Iterator[None]:
        """Holds for a batch's forward and backward pass."""
        with fast_linear(self.model):
            yield

    def training_step(self, model: Any, inputs: Batch, *args: Any, **kwargs: Any) -> torch.Tensor:
        with self.stepping(inputs):
            return super().training_step(model, inputs, *args, **kwargs)

    def prediction_step(self, model: Any, inputs: Batch, *args: Any, **kwargs: Any) -> Any:
        with self.stepping(inputs):
            return super().prediction_step(model, inputs, *args, **kwargs)

    def leave_mixed_precision(self) -> None:
        """From here on, evaluate in the precision of the weights, as a loaded model does."""
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        self.accelerator.native_amp = False

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and (rates := self.own_learning_rates()):
            for group in list(optimizer.param_groups):
                members = group["params"]
                group["params"] = [parameter for parameter in members if parameter not in rates]
                for rate in dict.fromkeys(rates.values()):
                    moved = [parameter for parameter in members if rates.get(parameter) == rate]
                    optimizer.add_param_group(group | {"params": moved, "lr": rate})
        return optimizer

    def own_learning_rates(self) -> dict[torch.Tensor, float]:
        """The parameters that do not train at `learning_rate`."""
        rate = self.args.head_learning_rate
        return {} if rate is None else dict.fromkeys(self.model.classifier.parameters(), rate)

    def floating_point_ops(self, inputs: Batch) -> int:
        return 0  # Trainer's estimate takes each pixel for a token.

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> Any:
        """Without clipping, Trainer would pass twice over all gradients, for a number that it only logs."""
        return None if grad_norm is None else super()._get_grad_norm(model, grad_norm)

    def _get_dataloader(self, dataset: Any, description: str, *args: Any, **kwargs: Any) -> Any:
        if (cohort := as_cohort(dataset)) is not None:
            if self.training_cohort is None:
                self.processing_class = plain_processor(self.model.config, self.processing_class)
            purpose = {"Training": "train", "Evaluation": "validation"}.get(description, "test")
            dataset = self.examples(cohort, purpose)
        drops_last = self.args.dataloader_drop_last
        self.args.dataloader_drop_last = drops_last and description == "Training"  # A score must count every image.
        try:
            return super()._get_dataloader(dataset, description, *args, **kwargs)
        finally:
            self.args.dataloader_drop_last = drops_last

    def _prepare_inputs(self, inputs: Batch) -> Batch:
        batch = super()._prepare_inputs(inputs)
        if batch["pixel_values"].dtype == torch.uint8 and self.processing_class is None:
            self.processing_class = plain_processor(self.model.config)
        return {**batch, "pixel_values": model_pixels(batch["pixel_values"], self.model, self.processing_class)}

    def _describe(self, cohort: Cohort) -> None:
        """Write into the config what prediction must know of the data."""
        config, classes = self.model.config, cohort.classes
        own = [config.id2label[number] for number in range(config.num_labels)]
        is_unnamed = own == [f"LABEL_{number}" for number in range(len(classes))]
        if not is_unnamed and list(map(label_key, own)) != list(map(label_key, classes)):
            raise GazeError(
                f"The model's classes are {own[:10]}, but the data's are {list(classes)}. Load the model with "
                "id2label=dict(enumerate(dataset.features['label'].names)), ignore_mismatched_sizes=True."
            )
        positive = positive_index(classes, self.args.positive_label)
        config.id2label, config.label2id = dict(enumerate(classes)), {name: k for k, name in enumerate(classes)}
        config.positive_label = None if positive is None else classes[positive]
        config.hidden_regions, config.synthetic_data = to_config(cohort.regions), cohort.synthetic
        if getattr(config, "gaze_overlay", False):
            set_overlay(config, self.args.gaze, cohort)

    def _scores(self, prediction: Any) -> dict[str, float]:
        probabilities = softmax(prediction.predictions.astype(float), axis=1)
        positive = positive_class(self.model.config, self.args.positive_label)
        return self._metric.compute(predictions=probabilities, references=prediction.label_ids, positive=positive)
