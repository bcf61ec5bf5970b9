"""The paper's ResNet-50 baselines, on plain images or with gaze drawn over them."""

from dataclasses import dataclass, field
from typing import Any

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.training.arguments import GazeTrainingArguments
from gaze_core.training.processing import as_size, plain_processor
from gaze_vit.methods.base import Method
from gaze_vit.methods.pretrained import pretrained_classifier, pretrained_config
from gaze_vit.methods.vit import AdamTrainer


@dataclass
class ResNetArguments(GazeTrainingArguments):
    model_name_or_path: str = field(default="microsoft/resnet-50", metadata={"help": "A ResNet."})
    image_size: list[int] = field(default_factory=lambda: [224, 224], metadata={"help": "HEIGHTxWIDTH of the input."})
    gaze_overlay: bool = field(
        default=False, metadata={"help": "Draw the gaze over each image. Prediction then needs gaze too."}
    )

    def __post_init__(self) -> None:
        if len(self.image_size) > 2 or min(self.image_size, default=0) < 1:
            raise GazeError(f"--image_size is {self.image_size}. Give the height and width, such as 224x224.")
        super().__post_init__()


class ResNet(Method):
    Arguments = ResNetArguments
    Trainer = AdamTrainer

    def __init__(self, args: ResNetArguments) -> None:
        super().__init__(args)
        self._config = pretrained_config(args.model_name_or_path)
        if self._config.model_type != "resnet":
            raise GazeError(
                f"--model_name_or_path {args.model_name_or_path} is a {self._config.model_type}, and this recipe "
                "trains a ResNet. For a vision transformer without gaze, use the recipe oga with --gaze none."
            )

    @property
    def size(self) -> Size:
        return as_size(self.args.image_size)

    def build(self, cohort: Cohort, split: Split) -> tuple[Any, Any]:
        model = pretrained_classifier(self.args.model_name_or_path, cohort.classes)
        model.config.gaze_overlay = self.args.gaze_overlay
        return model, plain_processor(self._config, size=self.size)


METHOD = ResNet
