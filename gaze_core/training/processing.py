"""How an image becomes a model's input: one plain resize, since a crop would cut panels off and shift the gaze."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, ViTImageProcessorPil

from gaze_core.data.cache import Size
from gaze_core.errors import GazeError
from gaze_core.files import require_readable

_UNNORMALIZED = (("image_mean", 0.0), ("image_std", 1.0))
_FILE = "preprocessor_config.json"


def plain_processor(config: PreTrainedConfig, given: Any = None, size: Size | None = None) -> ViTImageProcessorPil:
    """A stock processor with the size and normalisation of `given`, or else of the one saved beside `config`.

    `given` is a processor, or its settings.
    """
    given = saved_processor(config.name_or_path, required=False) if given is None else given
    settings = given if isinstance(given, Mapping) else given.to_dict()
    height, width = size or _size(settings, config)
    # Another rescaling than to 0 to 1 is folded into the mean and the deviation.
    white = 255 * (settings.get("rescale_factor") or 1 / 255) if settings.get("do_rescale", True) else 255
    mean, std = (settings.get(key) if settings.get("do_normalize", True) else plain for key, plain in _UNNORMALIZED)
    mean, std = (np.broadcast_to(0.5 if one is None else one, 3) / round(white, 9) for one in (mean, std))
    return ViTImageProcessorPil(
        size={"height": height, "width": width},
        resample=Image.Resampling.BILINEAR,
        image_mean=mean.tolist(),
        image_std=std.tolist(),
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
    return scaled.to(model.dtype)


def as_size(sides: Any) -> Size:
    """(height, width) from those two, or from the one side of a square."""
    sides = [sides] if isinstance(sides, int) else list(sides)
    return sides[0], sides[-1]


def saved_processor(name: str | None, required: bool = True) -> Mapping[str, Any]:
    """The settings of a model's image processor. Only a model that is yet to be trained may have none."""
    require_readable([Path(str(name), _FILE)])
    try:
        return ViTImageProcessorPil.get_image_processor_dict(name)[0] if name else {}
    except OSError as error:
        if required or Path(str(name), _FILE).exists():
            raise GazeError(f"The {_FILE} of {name} is missing or damaged. Copy or download it again.") from error
        return {}


def _size(settings: Mapping[str, Any], config: PreTrainedConfig) -> Size:
    size = settings.get("crop_size") if settings.get("do_center_crop") else settings.get("size")
    if isinstance(size, Mapping):
        size = size.get("shortest_edge") or (size["height"], size["width"])
    return as_size(size or getattr(config, "image_size", 224))
