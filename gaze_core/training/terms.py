"""A loss made of named means, each exact over accumulated batches and processes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import Trainer

from gaze_core.errors import GazeError

Batch = dict[str, Any]
Terms = dict[str, Tensor]
IGNORED = -100


class TermTrainer(Trainer):
    """A method overrides `counts`, `terms` and `combine`. Every term is logged, in training and in evaluation."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.compute_loss_func is not None:
            raise GazeError("compute_loss_func is not used by this trainer. Override `terms` and `combine` instead.")
        # Each term is divided by its count over the whole step. With this and a count, Trainer divides no further.
        self.model_accepts_loss_kwargs = True
        self.args.logging_nan_inf_filter = False  # It hides a NaN, and waits for the GPU at every step.
        self._sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros(2, device=self.args.device))

    def counts(self, batch: Batch) -> Terms:
        """For each term, how many of the batch's images it is the mean of."""
        return {"label_loss": (batch["labels"] != IGNORED).sum()}

    def terms(self, model: Any, batch: Batch, counts: Terms) -> tuple[Any, Terms]:
        """The model's output, and each term's sum over the batch divided by its entry in `counts`."""
        outputs = model(pixel_values=batch["pixel_values"])
        return outputs, {"label_loss": self.label_loss(outputs.logits, batch, counts)}

    def combine(self, terms: Mapping[str, Tensor]) -> Tensor:
        """The loss, which must be linear in the terms."""
        return terms["label_loss"]

    def label_loss(self, logits: Tensor, batch: Batch, counts: Terms) -> Tensor:
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        smoothing = self.args.label_smoothing_factor
        total = F.cross_entropy(logits, batch["labels"], reduction="sum", label_smoothing=smoothing)
        return mean_of(total, counts["label_loss"])

    def compute_loss(
        self, model: Any, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        own = self.counts(inputs)
        counts = inputs.get("step_counts", own)
        outputs, terms = self.terms(model, inputs, counts)
        for name, term in terms.items():
            self._sums[name] += torch.stack([term.detach() * counts[name], own[name]]).to(self.args.device)
        loss = self.combine(terms)
        return (loss, outputs) if return_outputs else loss

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, int]:
        batches = [self._without_padding(batch) for _, batch in zip(range(num_batches), epoch_iterator, strict=False)]
        if batches:
            each = [self.counts(batch) for batch in batches]
            totals = torch.stack([torch.stack(list(counts.values())) for counts in each]).sum(0).float().to(device)
            # Gradients are averaged over the processes, so each divides by the mean of their counts.
            shared = dict(zip(each[0], self.accelerator.reduce(totals, "mean"), strict=True))
            batches = [{**batch, "step_counts": shared} for batch in batches]
        return batches, sum(len(batch["labels"]) for batch in batches)

    def prediction_step(
        self, model: Any, inputs: Batch, prediction_loss_only: bool, ignore_keys: list[str] | None = None
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        batch = self._prepare_inputs(inputs)
        with torch.no_grad():
            if "labels" not in batch:
                return None, model(pixel_values=batch["pixel_values"]).logits, None
            loss, outputs = self.compute_loss(model, self._without_padding(batch), return_outputs=True)
        return (loss, None, None) if prediction_loss_only else (loss, outputs.logits, batch["labels"])

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        training, self._sums = self._sums, defaultdict(lambda: torch.zeros(2, device=self.args.device))
        try:
            output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
            if self._sums:
                means, counted = self._take_means()
                found = {"loss": self.combine(means), **{name: means[name] for name in counted}}
                output.metrics.update({f"{metric_key_prefix}_{name}": value.item() for name, value in found.items()})
        finally:
            self._sums = training
        return output

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        for name in ("loss", "eval_loss", "train_loss"):
            self._require_finite(logs.get(name, 0))
        if "loss" in logs:
            means, counted = self._take_means()
            logs.update({name: means[name].item() for name in counted})
        super().log(logs, *args, **kwargs)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        self._require_finite(self.accelerator.reduce(self._tr_loss).item())
        super()._save_checkpoint(model, trial)

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise GazeError(
                f"The loss is {loss} by step {self.state.global_step}, so training has stopped. "
                "Lower --learning_rate, or train without --fp16."
            )

    def _take_means(self) -> tuple[Terms, list[str]]:
        """Each term's mean since the last call, and the names of those that any image counted for."""
        sums = {name: self.accelerator.reduce(pair, "sum") for name, pair in self._sums.items()}
        self._sums.clear()
        return {name: mean_of(*pair) for name, pair in sums.items()}, [name for name in sums if sums[name][1] > 0]

    def _without_padding(self, batch: Batch) -> Batch:
        """Processes get batches of one size, so the last one repeats some images. They must count for nothing."""
        state = self.accelerator.gradient_state
        if self.args.world_size == 1 or not state.end_of_dataloader or state.remainder <= 0:
            return batch
        real = max(0, state.remainder - self.args.process_index * len(batch["labels"]))
        batch = {name: value if name == "pixel_values" else value.clone() for name, value in batch.items()}
        for name in batch.keys() - {"pixel_values"}:
            batch[name][real:] = IGNORED if name == "labels" else 0
        return batch


def mean_of(total: Tensor, count: Tensor) -> Tensor:
    """`total / count`, or the total itself, which is 0, where nothing was counted."""
    return total / torch.where(count > 0, count, 1)
