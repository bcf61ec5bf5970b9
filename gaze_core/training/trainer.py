"""The Trainer that every method builds on. It overrides public methods, and one private one for speed."""

import logging
import re
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import torch
from accelerate.utils import send_to_device
from huggingface_hub import CommitInfo
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader
from transformers import EvalPrediction, PreTrainedModel, Trainer, TrainingArguments
from transformers.modeling_outputs import ImageClassifierOutput
from transformers.trainer_utils import EvalLoopOutput, TrainOutput

from gaze_core.data.cache import prepared
from gaze_core.data.cohort import Cohort
from gaze_core.dataset_cases import cases_of
from gaze_core.errors import GazeError
from gaze_core.files import no_room
from gaze_core.hub.leaks import names_in_cases
from gaze_core.hub.model_card import write_model_card
from gaze_core.runs.folder import CONFIG, OWN_SPLIT, Record, Run
from gaze_core.runs.seen import SeenImages
from gaze_core.scores import classes_of, positive_class, scores
from gaze_core.training.arguments import GazeTrainingArguments
from gaze_core.training.checkpoints import require_intact, save_weights
from gaze_core.training.cpu import fast_linear
from gaze_core.training.examples import Examples
from gaze_core.training.losses import (
    IGNORED,
    Batch,
    Losses,
    RunningMeans,
    mean_of,
    require_finite,
    require_one_class,
    without_padding,
)
from gaze_core.training.processing import model_pixels, plain_processor, processor_size
from gaze_core.training.records import describe_data, record_of, seen_by
from gaze_core.training.scoped import attribute, reusing_memory
from gaze_core.training.uploads import Uploader

log = logging.getLogger(__name__)


class GazeTrainer(Trainer):
    """A `Trainer` for image classifiers, with checkpoints that restore and uploads that are safe.

    Its data sets are parts of `load_data`'s result, or any whose rows hold `pixel_values` and `labels`. With the
    former, it resizes and normalises the images, and writes the classes and hidden regions into the model's config.
    `split` is for a caller who also knows the test images: it is saved in place of the trainer's own list.

    A method overrides `examples` to add columns, and `losses` and `total_loss` to use them.
    """

    Arguments: ClassVar[type[GazeTrainingArguments]] = GazeTrainingArguments
    loss_is_scaled_for_ga = True  # Each loss is divided by its count over the whole step.
    args: GazeTrainingArguments
    model: PreTrainedModel
    processing_class: Any
    train_dataset: Any
    hub_model_id: Any

    def __init__(
        self,
        model: nn.Module | None = None,
        args: TrainingArguments | None = None,
        *more: Any,
        split: SeenImages | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, self.Arguments):
            given = {field.name: getattr(args, field.name) for field in fields(args) if field.init} if args else {}
            args = self.Arguments(**given)
        self._uploader, self._split = Uploader(args), split
        super().__init__(model, args, *more, **kwargs)
        if self.is_fsdp_enabled or self.is_deepspeed_enabled:
            raise GazeError("FSDP and DeepSpeed are not supported. Launch without them, a process for each GPU.")
        self.compute_metrics = self.compute_metrics or self._scores
        self._running = RunningMeans(self.accelerator)
        self._record, self._names = Record(), set[tuple[str, str]]()
        self._resumed: Path | None = None
        self.prepare_model()

    # The model and its data

    def prepare_model(self) -> None:
        """Suit `self.model` to the settings and the training data. Each training repeats this, for `model_init`."""
        config = self.model.config
        if len(classes_of(config)) < 2 or config.problem_type not in (None, "single_label_classification"):
            raise GazeError("The model must pick one of two or more classes. Change its num_labels or problem_type.")
        self.model.set_use_kernels(False)  # They are code that would be fetched from the Hub.
        seen_by(self.model)  # It is read now, while the model's folder is still there.
        self.training_cases = cases_of(self.train_dataset)
        if self.training_cases is not None:
            describe_data(config, self.training_cases, self.args)
            self.processing_class = plain_processor(config, self.processing_class)

    def examples(self, cohort: Cohort, part: str) -> Examples:
        """The rows that the model gets. `part` is "train", "validation" or "test"."""
        self.processing_class = plain_processor(self.model.config, self.processing_class)
        return Examples(cohort, processor_size(self.processing_class), self.model.config)

    def get_train_dataloader(self) -> DataLoader:
        self.prepare_model()
        with attribute(self, "train_dataset", self._rows(self.training_cases or self.train_dataset, "train")):
            return super().get_train_dataloader()

    def get_eval_dataloader(self, eval_dataset: Any = None) -> DataLoader:
        if eval_dataset is None or isinstance(eval_dataset, str):
            eval_dataset = self._validation_sets[eval_dataset]
        return self._whole(self._rows(eval_dataset, "validation"))

    def get_test_dataloader(self, test_dataset: Any) -> DataLoader:
        return self._whole(self._rows(test_dataset, "test"))

    def _rows(self, dataset: Any, part: str) -> Any:
        if dataset is None:
            raise GazeError(f"There is no {part} data. Give the trainer a data set for it.")
        return dataset if (cohort := cases_of(dataset)) is None else self.examples(cohort, part)

    def _whole(self, rows: Any) -> DataLoader:
        with attribute(self.args, "dataloader_drop_last", False):  # A score must count every image.
            return super().get_test_dataloader(rows)

    @property
    def _validation_sets(self) -> dict[Any, Any]:
        return {**self.eval_dataset} if isinstance(self.eval_dataset, dict) else {None: self.eval_dataset}

    def normalized(self, batch: Batch) -> Batch:
        """The batch on the device, with its pixels as the model takes them."""
        batch = send_to_device(batch, self.args.device)
        if batch["pixel_values"].dtype == torch.uint8 and self.processing_class is None:
            self.processing_class = plain_processor(self.model.config)
        return {**batch, "pixel_values": model_pixels(batch["pixel_values"], self.model, self.processing_class)}

    # The loss

    def losses(self, model: nn.Module, batch: Batch, counts: Losses) -> tuple[ImageClassifierOutput, Losses]:
        """The model's output and the losses to log, each a sum over the batch divided by its entry in `counts`."""
        outputs = model(pixel_values=batch["pixel_values"])
        return outputs, {"label_loss": self.label_loss(outputs, batch["labels"], counts["label_loss"])}

    def total_loss(self, losses: Losses) -> Tensor:
        """What training lowers. It must be linear in the losses, and take one that is absent as 0."""
        return losses["label_loss"]

    def counts(self, batch: Batch) -> Losses:
        """How many of the batch's images each loss is the mean of. One not named here counts as `label_loss`."""
        return {"label_loss": (require_one_class(batch["labels"]) != IGNORED).sum()}

    def label_loss(self, outputs: ImageClassifierOutput, labels: Tensor, count: Tensor) -> Tensor:
        """The cross-entropy, or `compute_loss_func` in its place."""
        if self.compute_loss_func is not None:
            return self.compute_loss_func(outputs, labels, num_items_in_batch=torch.where(count > 0, count, 1))
        logits = outputs["logits"].to(torch.promote_types(outputs["logits"].dtype, torch.float32))
        smoothing = self.args.label_smoothing_factor
        return mean_of(F.cross_entropy(logits, labels, reduction="sum", label_smoothing=smoothing), count)

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        own = self.counts(inputs)
        counts = num_items_in_batch if isinstance(num_items_in_batch, dict) else own
        with nullcontext() if self.args.torch_compile else fast_linear(self.model):
            outputs, losses = self.losses(model, self.normalized(inputs), counts)
        for name, loss in losses.items():
            counted = name if name in own else "label_loss"
            self._running.add(name, loss * counts[counted], own[counted])
        return (self.total_loss(losses), outputs) if return_outputs else self.total_loss(losses)

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, Any]:
        """A step's batches, and its `counts`. Gradients are averaged over the processes, so those are too."""
        batches = [without_padding(batch, self.accelerator) for batch in islice(epoch_iterator, num_batches)]
        if not (each := list(map(self.counts, batches))):
            return [], None
        totals = torch.stack([torch.stack(list(counts.values())) for counts in each]).sum(0).float().to(device)
        return batches, dict(zip(each[0], self.accelerator.reduce(totals, "mean"), strict=True))

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        for name in ("loss", "eval_loss", "train_loss"):
            require_finite(logs.get(name, 0), self.state.global_step)
        if "loss" in logs:
            logs.update({name: mean.item() for name, mean in self._running.means().items()})
            self._running = RunningMeans(self.accelerator)
        super().log(logs, start_time)

    # Training

    def train(self, resume_from_checkpoint: str | Path | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """`resume_from_checkpoint=True` takes the latest checkpoint that was written to its end."""
        if self.training_cases:
            Run(self.args.folder).own_files("training", OWN_SPLIT)
        self._resumed = Run(self.args.folder).checkpoint(resume_from_checkpoint)
        if self._resumed:
            require_intact(self._resumed, self.model)
        elif resume_from_checkpoint:
            raise GazeError(f"{self.args.folder} holds no complete checkpoint. Start the run again.")
        self.remove_callback(Uploader)
        if self.args.push_to_hub:
            self.add_callback(self._uploader)
        try:
            # With `push_to_hub` set, Trainer would send the whole folder at each checkpoint.
            with reusing_memory(), attribute(self.args, "push_to_hub", False):
                return super().train(str(self._resumed) if self._resumed else None, *args, **kwargs)
        except (RuntimeError, ValueError) as error:
            if re.search("inline_container|iostream error", str(error)):  # How torch.save reports a full disk.
                raise no_room(self.args.folder, error) from error
            if self._resumed and "parameter group" in str(error):
                raise GazeError(f"{self._resumed} was trained with other settings. Resume with those.") from error
            raise

    def set_initial_training_values(self, args: TrainingArguments, dataloader: DataLoader) -> Any:
        """Training begins: note which images the model is about to see, on top of those that it has seen."""
        named = [
            ("train", self.training_cases),
            *(("validation", cases_of(one)) for one in self._validation_sets.values()),
        ]
        parts = [(part, prepared(cohort)) for part, cohort in named if cohort]
        own = sum((SeenImages.of(cohort, **{part: range(len(cohort))}) for part, cohort in parts), SeenImages())
        earlier = seen_by(self.model) + (Run(self._resumed).seen() if self._resumed else SeenImages())
        vars(self.model)["seen_images"] = (self._split or own.without_names()).after(earlier)
        stale = {} if self._split else Run(self.args.folder).result_digests()
        self._record = replace(record_of(self.args, self.model.config, parts), earlier_results=stale)
        self._names = names_in_cases([case for _, cohort in parts for case in cohort.cases])
        self._running = RunningMeans(self.accelerator)
        return super().set_initial_training_values(args, dataloader)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(model)
        if is_new and (rates := self.own_learning_rates()):
            for group in list(optimizer.param_groups):
                members = group["params"]
                group["params"] = [parameter for parameter in members if parameter not in rates]
                for rate in dict.fromkeys(rates.values()):
                    moved = [parameter for parameter in members if rates.get(parameter) == rate]
                    optimizer.add_param_group(group | {"params": moved, "lr": rate})
        return optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: torch.optim.Optimizer | None = None) -> Any:
        try:
            return super().create_scheduler(num_training_steps, optimizer)
        except (ValueError, TypeError) as error:
            raise GazeError(f"--lr_scheduler_type cannot start: {error}. Add --lr_scheduler_kwargs.") from error

    def own_learning_rates(self) -> dict[Tensor, float]:
        """The parameters that do not train at `learning_rate`."""
        rate = self.args.head_learning_rate
        return {} if rate is None else dict.fromkeys(self.model.get_submodule("classifier").parameters(), rate)

    def floating_point_ops(self, inputs: Batch) -> int:
        return 0  # Trainer's estimate takes each pixel for a token.

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> Any:
        """Without clipping, Trainer would pass twice over all gradients for a logged number: 8% of a FOI step."""
        return None if grad_norm is None else super()._get_grad_norm(model, grad_norm)

    # Evaluation

    def prediction_step(
        self, model: nn.Module, inputs: Batch, prediction_loss_only: bool, ignore_keys: list[str] | None = None
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        with torch.no_grad():
            if "labels" not in inputs:
                return None, model(pixel_values=self.normalized(inputs)["pixel_values"]).logits, None
            loss, outputs = self.compute_loss(model, without_padding(inputs, self.accelerator), return_outputs=True)
        return (loss, None, None) if prediction_loss_only else (loss, outputs.logits, inputs["labels"])

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> EvalLoopOutput:
        with reusing_memory(), attribute(self, "_running", RunningMeans(self.accelerator)):
            output = super().evaluation_loop(*args, **kwargs)
            means = self._running.means()
        means |= {"loss": self.total_loss(means)} if "label_loss" in means else {}
        found = {f"{kwargs.get('metric_key_prefix', 'eval')}_{name}": mean.item() for name, mean in means.items()}
        return output._replace(metrics=(output.metrics or {}) | found)

    def leave_mixed_precision(self) -> None:
        """From here on, evaluate in the precision of the weights, as a loaded model does."""
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        self.accelerator.native_amp = False

    def _scores(self, prediction: EvalPrediction) -> dict[str, float]:
        probabilities = softmax(torch.as_tensor(prediction.predictions).double().numpy(), axis=1)
        return scores(prediction.label_ids, probabilities, positive_class(self.model.config, self.args.positive_label))

    # Saving and uploading

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model with its record. With `args.push_to_hub` it is also sent, and a failure is only reported."""
        run = Run(output_dir or self.args.folder)
        if as_checkpoint := _internal_call and run.is_checkpoint and run.path != self.args.folder:
            require_finite(float(sum(self._running.means().values())), self.state.global_step)
        if self.args.should_save:
            seen = seen_by(self.model)
            keeps_names = self._split and run.path == self.args.folder
            save_weights(self.model, run.path, as_checkpoint)
            if self.processing_class is not None:
                self.processing_class.save_pretrained(run.path)
            origin = self.model.config.name_or_path
            if self.state.global_step or not origin or Path(origin).resolve() != run.path.resolve():
                run.describe_weights(self._record, seen if keeps_names else seen.without_names(), self._names)
        if self.args.push_to_hub and not _internal_call:
            try:
                self.push_to_hub(commit_message="Model save")
            except GazeError as error:
                log.warning("%s", error)

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        if self.is_world_process_zero():
            repository = self._uploader.repository(self.hub_model_id, token, private)
            self._uploader.create(repository)
            self.hub_model_id = repository.repo_id

    def create_model_card(
        self,
        language: str | None = None,
        license: str | None = None,
        tags: str | list[str] | None = None,
        *_: Any,
        dataset_tags: str | list[str] | None = None,
        **__: Any,
    ) -> None:
        """Write README.md, unless it was edited. Trainer's other arguments are read from the run instead."""
        if self.is_world_process_zero():
            if self.state.global_step:
                Run(self.args.folder).write_record(self._record)
            if not (self.args.folder / CONFIG).is_file():
                self.model.config.save_pretrained(self.args.folder)
            chosen = {"language": language, "license": license, "tags": tags, "datasets": dataset_tags}
            write_model_card(self.args.folder, {key: value for key, value in chosen.items() if value})

    def push_to_hub(  # type: ignore[override]
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> CommitInfo | Future[CommitInfo] | None:
        """Save the model and its card, then send them. `private=False` publishes, as `args.public` does."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        self.create_model_card(**kwargs)
        repository = self._uploader.repository(self.hub_model_id, token, private, revision)
        sent = self._uploader.send_model(repository, commit_message or "End of training", blocking)
        self.hub_model_id = repository.repo_id
        return sent
