"""How an image becomes a model's input: one plain resize, since a crop would cut panels off and shift the gaze."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, ViTImageProcessorPil

from gaze_core.data.cache import Size
from gaze_core.errors import GazeError

_FILE = "preprocessor_config.json"


def plain_processor(config: PreTrainedConfig, given: Any = None, size: Size | None = None) -> ViTImageProcessorPil:
    """A stock processor with the size and normalisation of `given`, or else of the one saved beside `config`.

    `given` is a processor, or its settings.
    """
    given = saved_processor(config.name_or_path, required=False) if given is None else given
    settings = given if isinstance(given, Mapping) else given.to_dict()
    height, width = size or _size(settings, config)
    normalizes = settings.get("do_normalize", True)
    return ViTImageProcessorPil(
        size={"height": height, "width": width},
        resample=Image.Resampling.BILINEAR,
        image_mean=list(settings.get("image_mean") or [0.5] * 3) if normalizes else [0.0] * 3,
        image_std=list(settings.get("image_std") or [0.5] * 3) if normalizes else [1.0] * 3,
        do_convert_rgb=True,
    )


def processor_size(processor: ViTImageProcessorPil) -> Size:
    """(height, width) of a `plain_processor`."""
    return processor.size["height"], processor.size["width"]


def model_pixels(pixels: Tensor, model: PreTrainedModel, processor: ViTImageProcessorPil) -> Tensor:
    """Resized uint8 (batch, 3, height, width) as the model takes them. Floats are taken to be prepared already."""
    if pixels.dtype != torch.uint8 or getattr(model, "accepts_uint8", False):
        return pixels
    scaled = pixels.float()
    for channel, (mean, std) in enumerate(zip(processor.image_mean, processor.image_std, strict=True)):
        scaled[:, channel].sub_(255 * mean).div_(255 * std)
    return scaled


def as_size(sides: Any) -> Size:
    """(height, width) from those two, or from the one side of a square."""
    sides = [sides] if isinstance(sides, int) else list(sides)
    return sides[0], sides[-1]


def saved_processor(name: str | None, required: bool = True) -> Mapping[str, Any]:
    """The settings of a model's image processor. Only a model that is yet to be trained may have none."""
    try:
        return ViTImageProcessorPil.get_image_processor_dict(name)[0] if name else {}
    except OSError:
        if required or Path(str(name), _FILE).exists():
            raise GazeError(f"The {_FILE} of {name} is missing or damaged. Copy or download it again.") from None
        return {}


def _size(settings: Mapping[str, Any], config: PreTrainedConfig) -> Size:
    size = settings.get("crop_size") if settings.get("do_center_crop") else settings.get("size")
    if isinstance(size, Mapping):
        size = size.get("shortest_edge") or (size["height"], size["width"])
    return as_size(size or getattr(config, "image_size", 224))
