"""Equation 1 written out on eager attention, and short ways to run the trainer."""

import torch
from torch.nn import functional as F
from transformers import PrinterCallback, default_data_collator

from oga_vit import OGATrainer, OGATrainingArguments

PREFIX = {"vit": 1, "deit": 2, "beit": 1, "dinov2": 1, "dinov2_with_registers": 3, "swin": 0}
PLAIN = {
    "optim": "sgd",
    "learning_rate": 0.1,
    "lr_scheduler_type": "constant",
    "max_grad_norm": 0,
    "save_strategy": "no",
    "disable_tqdm": True,
    "use_cpu": True,
    "dataloader_pin_memory": False,
    "per_device_train_batch_size": 4,
    "num_train_epochs": 2,
}


def make_trainer(model, rows, folder, eval_rows=None, **settings):
    args = OGATrainingArguments(output_dir=str(folder), **PLAIN | settings)
    trainer = OGATrainer(model, args, train_dataset=rows, eval_dataset=eval_rows)
    trainer.remove_callback(PrinterCallback)
    return trainer


def step(trainer, rows):
    """The loss and the gradients of one training step."""
    trainer.model.zero_grad()
    return trainer.training_step(trainer.model, default_data_collator(rows), len(rows)), gradients(trainer.model)


def gradients(model):
    return {name: one.grad.clone() for name, one in model.named_parameters() if one.grad is not None}


def cross_entropy_with_gaze(attention, rows, prefix, queries=slice(None)):
    """One image at a time, over those with gaze."""
    losses = []
    for own, row in zip(attention, rows, strict=True):
        if row["heatmap"].sum() > 0:
            received = own[:, queries, prefix:].sum((0, 1))
            losses.append(-(row["heatmap"].flatten() * torch.log(received / received.sum())).sum())
    return sum(losses) / len(losses)


def equation_1(model, rows, alpha, alignment=None):
    """The loss and its gradients. `alignment` maps the layers' attentions to L_AA."""
    batch = default_data_collator(rows)
    model.train().zero_grad()
    output = model(pixel_values=batch["pixel_values"], output_attentions=True)
    prefix = PREFIX[model.config.model_type]
    aligned = alignment or (lambda attentions: cross_entropy_with_gaze(attentions[-1], rows, prefix))
    loss = (1 - alpha) * F.cross_entropy(output.logits, batch["labels"]) + alpha * aligned(output.attentions)
    loss.backward()
    return loss.detach(), gradients(model)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=1e-4)
