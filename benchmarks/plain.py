"""The plain recipe that speed is measured against: stock Trainer, eager attention, each image decoded at each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F
from transformers import AutoModelForImageClassification, Trainer, TrainingArguments, ViTImageProcessorPil

from gaze_core.data.cohort import Case
from gaze_core.data.heatmaps import heatmap

MODEL = "google/vit-base-patch16-224-in21k"


class Decoded(torch.utils.data.Dataset):
    """With `resized`, the images are brought to 224×224 beforehand, and only normalised at each step."""

    def __init__(self, cases: Sequence[Case], resized: bool = False) -> None:
        self.cases, self.processor = cases, ViTImageProcessorPil()
        self.small = [self.open(case).resize((224, 224), Image.Resampling.BILINEAR) for case in cases if resized]

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, index: int) -> dict[str, Any]:
        case = self.cases[index]
        pixels = self.processor(self.small[index] if self.small else self.open(case))["pixel_values"][0]
        return {"pixel_values": pixels, "labels": case.label, "heatmap": heatmap(case.xy).astype(np.float32)}

    @staticmethod
    def open(case: Case) -> Image.Image:
        return Image.open(case.path).convert("RGB")


class PlainTrainer(Trainer):
    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **_: Any) -> Any:
        outputs = model(pixel_values=inputs["pixel_values"], output_attentions=True)
        received = outputs.attentions[-1].mean((1, 2))[:, 1:]
        gaze = inputs["heatmap"].flatten(1)
        alignment = -(gaze * (received / received.sum(-1, keepdim=True)).log()).sum() / gaze.any(-1).sum().clamp_min(1)
        loss = 0.95 * F.cross_entropy(outputs.logits, inputs["labels"]) + 0.05 * alignment
        return (loss, {"logits": outputs.logits}) if return_outputs else loss


def plain_trainer(model: str, folder: Any, training: Decoded, validation: Decoded | None = None, **flags: Any) -> Any:
    args = TrainingArguments(
        str(folder),
        learning_rate=1e-4,
        weight_decay=0.01,
        remove_unused_columns=False,
        dataloader_pin_memory=torch.cuda.is_available(),
        disable_tqdm=True,
        logging_strategy="no",
        **flags,
    )
    loaded = AutoModelForImageClassification.from_pretrained(model, attn_implementation="eager", num_labels=2)
    return PlainTrainer(loaded, args, train_dataset=training, eval_dataset=validation)
