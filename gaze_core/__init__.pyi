from .data.heatmaps import heatmap as heatmap
from .data.views import open_image as open_image
from .dataset import GazeDatasetBuilder as GazeDatasetBuilder
from .dataset import load_data as load_data
from .errors import GazeError as GazeError
from .training.arguments import GazeTrainingArguments as GazeTrainingArguments
from .training.trainer import GazeTrainer as GazeTrainer
