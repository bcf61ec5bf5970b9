"""What a trainer writes down: the data's classes in the config, and its settings and images beside the weights."""

import logging
from collections.abc import Sequence
from dataclasses import MISSING, fields
from enum import Enum
from typing import Any

from transformers import PreTrainedConfig, PreTrainedModel

from gaze_core.data.cohort import Cohort
from gaze_core.data.guidance import Guidance, has_overlay
from gaze_core.data.labels import label_key, positive_index
from gaze_core.data.model_views import views_of
from gaze_core.data.regions import hidden_by, to_config
from gaze_core.data.splits import part_counts
from gaze_core.errors import GazeError
from gaze_core.hub.model_facts import shareable
from gaze_core.runs.folder import Record, Run
from gaze_core.runs.seen import SeenImages
from gaze_core.scores import classes_of
from gaze_core.training.arguments import GazeTrainingArguments

log = logging.getLogger(__name__)

_MAIN = ("learning_rate", "num_train_epochs", "per_device_train_batch_size", "seed")
_OF_THE_MACHINE = ("use_cpu", "remove_unused_columns", "local_rank", "do_eval", "disable_tqdm", "report_to", "debug")


def describe_data(config: PreTrainedConfig, training: Cohort, args: GazeTrainingArguments) -> None:
    """Write into the config what prediction must know. Regions that the starting model hid stay hidden."""
    own, classes = classes_of(config), training.classes
    is_unnamed = own == tuple(f"LABEL_{number}" for number in range(len(classes)))
    if not is_unnamed and list(map(label_key, own)) != list(map(label_key, classes)):
        raise GazeError(
            f"The model's classes are {list(own[:10])}, but the data's are {list(classes)}. Load the model with "
            "id2label=dict(enumerate(dataset.features['label'].names)), ignore_mismatched_sizes=True."
        )
    positive = positive_index(classes, args.positive_label)
    regions = list(dict.fromkeys([*training.regions, *hidden_by(config)]))
    entries = {
        "id2label": dict(enumerate(classes)),
        "label2id": {name: number for number, name in enumerate(classes)},
        "positive_label": None if positive is None else classes[positive],
        "hidden_regions": to_config(regions),
        "views": views_of(training, regions),
        "synthetic_data": training.synthetic,
        "trained_by": args.method,
    }
    config.update(entries | (Guidance(args.gaze, training).overlay_entries() if has_overlay(config) else {}))


def seen_by(model: PreTrainedModel) -> SeenImages:
    """What the weights have seen, in this process or before they were saved in the folder that they came from."""
    if "seen_images" not in vars(model):
        origin = model.config.name_or_path
        vars(model)["seen_images"] = Run(origin).seen() if origin else SeenImages()
        if origin and hasattr(model.config, "hidden_regions") and not model.seen_images:
            log.warning("%s has no split.csv, so the images that it was trained on cannot be recognised.", origin)
    return vars(model)["seen_images"]


def record_of(args: GazeTrainingArguments, config: PreTrainedConfig, parts: Sequence[tuple[str, Cohort]]) -> Record:
    """`parts` are the cases that trained and validated the model, where its rows were cases."""
    counts = {name: count for part, cohort in parts for name, count in part_counts(part, cohort).items()}
    if "train" in dict(parts):
        counts["train_images_with_gaze"] = int(dict(parts)["train"].has_gaze.sum())
    start = {"model_name_or_path": config.name_or_path} if config.name_or_path else {}
    lines = args.card_lines(config, had_gaze=counts.get("train_images_with_gaze") != 0)
    return Record(shareable(_settings(args)) | start, counts, lines)


def _settings(args: GazeTrainingArguments) -> dict[str, Any]:
    """The method's own settings and the main ones, and the others where they differ from their defaults."""
    settings: dict[str, Any] = {"method": args.method} if args.method else {}
    always = {*_MAIN, *args.own_flags()}
    for field in fields(args):
        value = getattr(args, field.name)
        is_set = field.default is not MISSING and value != field.default and field.name not in _OF_THE_MACHINE
        if field.init and (is_set or field.name in always):
            settings[field.name] = value.value if isinstance(value, Enum) else value
    return settings
