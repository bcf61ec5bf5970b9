"""Loading stock models, from a folder or the Hub."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageClassification

from gaze_core.errors import GazeError
from gaze_core.training.quiet import quiet

_OF_EARLIER_TRAINING = ("gaze_overlay", "overlay_mean_gaze")


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keep transformers' notes on a new classifier quiet, and explain a model that does not load."""
    try:
        with quiet():
            yield
    except GazeError:
        raise
    except (OSError, ValueError, SafetensorError, RuntimeError) as error:
        raise GazeError(
            f"The model {name} cannot be loaded: {str(error).strip().splitlines()[0]}\nName a model's folder or its id "
            "on the Hub. Without a network, it must have been downloaded before."
        ) from error


def pretrained_config(name: str) -> Any:
    with loading(name):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def pretrained_classifier(name: str, classes: Sequence[str]) -> Any:
    """The model's float32 weights, with a new classifier unless it has one for these classes."""
    config = pretrained_config(name)
    earlier = list(config.id2label.values())
    config.id2label, config.label2id = dict(enumerate(classes)), {label: k for k, label in enumerate(classes)}
    config.architectures = []  # A distilled DeiT would otherwise load with its two heads, which cannot be trained.
    for key in _OF_EARLIER_TRAINING:
        vars(config).pop(key, None)
    with loading(name):
        model, report = AutoModelForImageClassification.from_pretrained(
            name, config=config, ignore_mismatched_sizes=True, dtype=torch.float32, output_loading_info=True
        )
    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if lost := sorted(key for key in absent if not key.startswith("classifier.") and ".pooler." not in key):
        raise GazeError(f"The model {name} lacks {len(lost)} weights, such as {lost[0]}. Convert or download it again.")
    if earlier != list(classes):
        for module in model.classifier.modules():
            if isinstance(module, torch.nn.Linear):
                torch.nn.init.normal_(module.weight, std=0.01)
                torch.nn.init.zeros_(module.bias)
    return model
