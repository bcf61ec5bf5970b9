"""What a model folder says about its run, without what is private."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from gaze_core.errors import GazeError
from gaze_core.files import read_mapping
from gaze_core.hub.cards import CARD, is_edited
from gaze_core.hub.leaks import without_paths_and_tokens
from gaze_core.runs.folder import CONFIG, Run

# Text is where names and paths hide, so a recipe's text goes up only under these keys. Numbers and switches all do.
_TEXT_SETTINGS = frozenset(
    {"method", "gaze", "positive_label", "optim", "lr_scheduler_type", "metric_for_best_model"}
    | {"eval_strategy", "save_strategy", "logging_strategy", "bf16", "align", "heads_for", "train_sampling_strategy"}
)
_START = "model_name_or_path"
_LOCAL_SETTINGS = re.compile(r"(hub|trackio|push_to_hub).*|.*_(dir|path)|public|data|run_name|project|resume_from.*")


@dataclass(frozen=True)
class ModelFacts:
    """The parts of a model folder that a card or an upload may show. Only config.json has to exist."""

    config: dict[str, Any]
    recipe: dict[str, Any]
    results: dict[str, float]
    base_model: str | None
    has_unnamed_base: bool
    method_lines: list[str]
    card_metadata: dict[str, Any]
    """The header of the card that the folder holds now."""

    @classmethod
    def read(cls, folder: Path) -> "ModelFacts":
        if not (folder / CONFIG).is_file():
            raise GazeError(f"{folder} has no config.json. Name the folder that a training wrote.")
        run, config = Run(folder), read_mapping(folder / CONFIG)
        if "hidden_regions" in config:  # Release 0.2.0 kept its backbone's, though it trained on one class an image.
            config.pop("problem_type", None)
        record, (recipe, results) = run.record(), run.recipe_and_results()
        metadata = _card_metadata(folder / CARD)
        start = recipe.get(_START) or record.settings.get(_START) or metadata.get("base_model")
        base_model = start if isinstance(start, str) and _is_on_hub(start, metadata) else None
        return cls(
            config=without_paths_and_tokens(config),
            recipe=shareable(recipe) | ({_START: base_model} if base_model and recipe else {}),
            results={k: v for k, v in results.items() if isinstance(v, int | float) and math.isfinite(v)},
            base_model=base_model,
            has_unnamed_base=bool(start) and not base_model,
            method_lines=record.card_lines or _method_in_card(run.root.path / CARD),
            card_metadata=metadata,
        )


def shareable(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a run that say how it trained, and nothing of where."""
    return without_paths_and_tokens({key: value for key, value in settings.items() if _is_shareable(key, value)})


def _method_in_card(path: Path) -> list[str]:
    """A model that was downloaded, or saved by release 0.2.0, describes its method only in its generated card."""
    card = path.read_bytes() if path.is_file() else b""
    section = re.search(
        r"^## Method\s+(.*?)\s+^## ", "" if is_edited(card) else card.decode(), re.DOTALL | re.MULTILINE
    )
    return section[1].splitlines() if section else []


def _is_shareable(key: str, value: object) -> bool:
    if _LOCAL_SETTINGS.fullmatch(str(key)):
        return False
    parts = value if isinstance(value, list) else [value]
    return key in _TEXT_SETTINGS or all(part is None or isinstance(part, int | float) for part in parts)


def _card_metadata(path: Path) -> dict[str, Any]:
    header = re.match(rb"\s*---\s(.*?)\n---", path.read_bytes(), re.DOTALL) if path.is_file() else None
    try:
        metadata = yaml.safe_load(header[1]) if header else None
    except yaml.YAMLError:
        return {}
    return metadata if isinstance(metadata, dict) else {}


def _is_on_hub(name: str, card_metadata: dict[str, Any]) -> bool:
    """`runs/first` looks like a repository too, so a name counts only if it was downloaded, here or for this card."""
    try:
        downloaded = isinstance(try_to_load_from_cache(name, "config.json"), str)
    except HFValidationError:
        return False
    return not Path(name).exists() and (downloaded or name == card_metadata.get("base_model"))
