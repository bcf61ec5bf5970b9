"""FOI-ViT: a vision transformer that reads every report along one expert's scanpath.

Importing this package registers the model with transformers' Auto classes.
"""

from transformers import AutoConfig, AutoModelForImageClassification

from foi_vit.attention import to_report_grid
from foi_vit.configuration_foi_vit import FOIViTConfig
from foi_vit.modeling_foi_vit import FOIViTForImageClassification
from foi_vit.processing import image_processor

__all__ = ["FOIViTConfig", "FOIViTForImageClassification", "image_processor", "to_report_grid"]

AutoConfig.register(FOIViTConfig.model_type, FOIViTConfig)
AutoModelForImageClassification.register(FOIViTConfig, FOIViTForImageClassification)
# `save_pretrained` then copies the code, for `trust_remote_code=True` where this package is not installed.
FOIViTConfig.register_for_auto_class()
FOIViTForImageClassification.register_for_auto_class("AutoModelForImageClassification")
