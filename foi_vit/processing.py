"""The stock image processor, set up for a FOI-ViT."""

from PIL import Image
from transformers import ViTImageProcessorPil

from foi_vit.configuration_foi_vit import FOIViTConfig


def image_processor(config: FOIViTConfig) -> ViTImageProcessorPil:
    """Resizes and normalises an image for this config. Save it beside the model, for `pipeline`."""
    height, width = config.image_size
    return ViTImageProcessorPil(
        size={"height": height, "width": width},
        resample=Image.Resampling.BILINEAR,
        image_mean=list(config.image_mean),
        image_std=list(config.image_std),
        do_convert_rgb=True,
    )
