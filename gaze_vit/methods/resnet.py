"""The paper's ResNet-50 baselines, on plain images or with gaze drawn over them."""

from dataclasses import dataclass

from transformers import PreTrainedConfig, PreTrainedModel, ViTImageProcessorPil

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.training.arguments import flag
from gaze_core.training.pretrained import pretrained_classifier, pretrained_config
from gaze_core.training.processing import as_size, plain_processor
from gaze_vit.methods.vit import Baseline


@dataclass
class ResNet(Baseline):
    model_types = ("resnet",)

    model_name_or_path: str = flag("microsoft/resnet-50", "A ResNet.")
    image_size: list[int] = flag((224, 224), "HEIGHTxWIDTH of the input.")

    @property
    def size(self) -> Size:
        """It is asked for before any image is decoded, which is the time to refuse another kind of model."""
        if (kind := pretrained_config(self.model_name_or_path).model_type) not in self.model_types:
            raise GazeError(
                f"--model_name_or_path {self.model_name_or_path} is a {kind}, and this recipe trains a ResNet. For a "
                "vision transformer without gaze, use the recipe oga with --gaze none."
            )
        return as_size(self.image_size)

    def build(self, cohort: Cohort, split: Split) -> tuple[PreTrainedModel, ViTImageProcessorPil]:
        size, model = self.size, pretrained_classifier(self.model_name_or_path, cohort.classes)
        model.config.gaze_overlay = self.gaze_overlay
        return model, plain_processor(model.config, size=size)

    @staticmethod
    def maps(config: PreTrainedConfig, size: Size) -> tuple[tuple[str, ...], tuple[int, int]]:
        stride_px = 2 ** (1 + len(config.depths) + config.downsample_in_first_stage)
        return ("grad_cam",), (-(-size[0] // stride_px), -(-size[1] // stride_px))


METHOD = ResNet
