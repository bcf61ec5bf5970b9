"""Loading stock models, from a folder or the Hub."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageClassification, PreTrainedConfig, PreTrainedModel

from gaze_core.errors import GazeError, is_out_of_memory
from gaze_core.files import require_readable
from gaze_core.scores import classes_of
from gaze_core.training.scoped import environment, quiet

_OF_EARLIER_TRAINING = ("gaze_overlay", "overlay_mean_gaze", "auto_map")
_AS_WE_RUN_IT = {"return_dict": True, "output_attentions": False, "output_hidden_states": False}


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keep transformers' notes on a new classifier quiet, and explain a model that does not load."""
    require_readable(path for pattern in ("*config.json", "*.safetensors") for path in Path(name).glob(pattern))
    try:
        with quiet(), environment(DISABLE_SAFETENSORS_CONVERSION="1"):  # That would start a job on the Hub.
            yield
    except GazeError:
        raise
    except (OSError, ValueError, TypeError, SafetensorError, RuntimeError, StrictDataclassError) as error:
        if is_out_of_memory(error):
            raise
        raise GazeError(
            f"The model {name} cannot be loaded: {str(error).strip().splitlines()[0]}\nName a model's folder or its id "
            "on the Hub. Without a network, it must have been downloaded before."
        ) from error


def pretrained_config(name: str) -> PreTrainedConfig:
    with _loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if (channels := getattr(config, "num_channels", 3)) != 3:
        raise GazeError(
            f"The model {name} takes images of {channels} channels. Name one for RGB, which grey ones get too."
        )
    if getattr(config, "quantization_config", None):
        raise GazeError(f"The model {name} is quantized. Name the model that it was made from.")
    config.update(_AS_WE_RUN_IT)
    config._attn_implementation = None  # A config may name code to fetch.
    return config


def load_classifier(name: str, config: PreTrainedConfig, **options: Any) -> tuple[PreTrainedModel, set[str]]:
    """A model in float32, and the weights that it lacked. No code is fetched or run, neither its own nor a kernel."""
    with _loading(name):
        model, report = AutoModelForImageClassification.from_pretrained(
            name,
            config=config,
            trust_remote_code=False,
            use_kernels=False,
            dtype=torch.float32,
            output_loading_info=True,
            **options,
        )
    return model, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}


def pretrained_classifier(name: str, classes: Sequence[str]) -> PreTrainedModel:
    """A model to train, with a new classifier unless it has one for these classes."""
    config = pretrained_config(name)
    earlier = classes_of(config)
    config.id2label, config.label2id = dict(enumerate(classes)), {label: k for k, label in enumerate(classes)}
    config.problem_type = None
    config.architectures = []  # A distilled DeiT would otherwise load with its two heads, which cannot be trained.
    for key in _OF_EARLIER_TRAINING:
        vars(config).pop(key, None)
    model, absent = load_classifier(name, config, ignore_mismatched_sizes=True)
    if lost := sorted(key for key in absent if not key.startswith("classifier.") and ".pooler." not in key):
        raise GazeError(f"The model {name} lacks {len(lost)} weights, such as {lost[0]}. Convert or download it again.")
    if earlier != tuple(classes):
        for module in model.get_submodule("classifier").modules():
            if isinstance(module, torch.nn.Linear):
                torch.nn.init.normal_(module.weight, std=0.01)
                torch.nn.init.zeros_(module.bias)
    return model
