"""The defaults of every recipe: when to evaluate, save and log, and in which precision to train."""

from collections.abc import Mapping
from typing import Any

import torch

from gaze_core.errors import GazeError


def with_defaults(given: Mapping[str, Any], saving: bool) -> dict[str, Any]:
    """`given`, completed so that each epoch is evaluated and saved, and the best one is kept."""
    settings = dict(given)
    for flag in ("metric_for_best_model", "eval_steps"):
        if settings.get(flag) and settings.get("eval_strategy") == "no":
            raise GazeError(f"--{flag} needs validation, which is off. Pass --eval_strategy epoch or steps.")
    for kind in ("eval", "save"):
        if f"{kind}_steps" in settings:
            settings.setdefault(f"{kind}_strategy", "steps")
    for kind, other in (("eval", "save"), ("save", "eval")):  # The best model needs a checkpoint at each evaluation.
        if f"{kind}_strategy" not in settings and settings.get(f"{other}_strategy") == "steps":
            settings |= {f"{kind}_strategy": "steps", f"{kind}_steps": settings.get(f"{other}_steps", 500)}
    settings = {
        "eval_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 1,
        "logging_steps": 5,
    } | settings
    if not saving:
        settings |= {"save_strategy": "no", "push_to_hub": False, "resume_from_checkpoint": None}
    if settings.pop("load_best_model_at_end", True) and settings["eval_strategy"] != "no":
        settings.setdefault("metric_for_best_model", "loss")
        settings["load_best_model_at_end"] = settings["save_strategy"] != "no"
    else:
        settings["metric_for_best_model"] = None
    on_gpu = torch.cuda.is_available() and not settings.get("use_cpu")
    if settings.get("bf16", "auto" if on_gpu else False) == "auto":
        settings["bf16"] = not settings.get("fp16") and _has_native_bf16(on_gpu)
    settings.setdefault("dataloader_pin_memory", on_gpu)
    return settings


def _has_native_bf16(on_gpu: bool) -> bool:
    if on_gpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
