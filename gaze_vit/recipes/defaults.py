"""What a recipe leaves unsaid: each flag's default, when to evaluate and save, and in which precision to train."""

from collections.abc import Mapping
from dataclasses import fields
from enum import Enum
from pathlib import Path
from typing import Any

import torch

from gaze_core.errors import GazeError
from gaze_core.files import read_mapping
from gaze_vit.methods import Method

_FIRST = read_mapping(Path(__file__).with_name("first_defaults.yml"))
_OF_RECIPES = {"eval_strategy": "epoch", "load_best_model_at_end": True, "metric_for_best_model": "loss", "bf16": None}
"""Where recipes differ from `TrainingArguments`: each epoch is evaluated, and the best one is kept."""


def first_defaults(method: str) -> dict[str, Any]:
    """What a stored run or study had for the flags that it does not mention."""
    return _FIRST.get(method, {}) | _FIRST["all"]


def defaults(method: type[Method]) -> dict[str, Any]:
    """Today's default of every flag that decides a fit."""
    found = {
        one.name: one.default_factory() if callable(one.default_factory) else one.default for one in fields(method)
    }
    chosen = {name: found[name] for name in (*method.own_flags(), *_FIRST["all"])}
    return {name: value.value if isinstance(value, Enum) else value for name, value in chosen.items()} | _OF_RECIPES


def with_defaults(given: Mapping[str, Any], otherwise: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, with what follows from it, and `otherwise` for the rest. Only `bf16` is left to the machine."""
    settings = dict(given)
    for flag in ("metric_for_best_model", "eval_steps"):
        if settings.get(flag) not in (None, "loss") and settings.get("eval_strategy") == "no":
            raise GazeError(f"--{flag} needs validation, which is off. Pass --eval_strategy epoch or steps.")
    for kind in ("eval", "save"):
        if f"{kind}_steps" in settings:
            settings.setdefault(f"{kind}_strategy", "steps")
    for kind, other in (("eval", "save"), ("save", "eval")):  # The best model needs a checkpoint at each evaluation.
        if f"{kind}_strategy" not in settings and settings.get(f"{other}_strategy") == "steps":
            settings |= {f"{kind}_strategy": "steps", f"{kind}_steps": settings.get(f"{other}_steps", 500)}
    return {**otherwise, **settings}


def on_this_machine(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`bf16` as true or false. Unless it is given, it is `auto` on a GPU and off on a CPU."""
    on_gpu = torch.cuda.is_available() and not settings.get("use_cpu")
    if settings["bf16"] != "auto" and not (settings["bf16"] is None and on_gpu):
        return {**settings, "bf16": bool(settings["bf16"])}
    is_native = torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu.get_capabilities().get("avx512_bf16")
    return {**settings, "bf16": bool(is_native) and not settings["fp16"]}


def for_trainer(settings: Mapping[str, Any], saving: bool) -> dict[str, Any]:
    """Resolved settings in Trainer's terms. Where no checkpoints are written, `KeepBest` keeps the best epoch."""
    found = {"save_strategy": "epoch", "save_total_limit": 1, "logging_steps": 5} | on_this_machine(settings)
    found.setdefault("dataloader_pin_memory", torch.cuda.is_available())
    if not saving:
        found |= {"save_strategy": "no", "push_to_hub": False, "resume_from_checkpoint": None}
    picks_epoch = found["load_best_model_at_end"] and found["eval_strategy"] != "no"
    return found | {
        "metric_for_best_model": found["metric_for_best_model"] or "loss" if picks_epoch else None,
        "load_best_model_at_end": picks_epoch and found["save_strategy"] != "no",
    }
