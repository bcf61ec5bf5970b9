"""The fixed list of files that a model sends."""

import json
import re
from pathlib import Path

import yaml
from safetensors import SafetensorError, safe_open

from gaze_core.errors import GazeError
from gaze_core.hub.cards import model_card
from gaze_core.hub.client import Upload
from gaze_core.hub.leaks import without_paths_and_tokens
from gaze_core.hub.model_facts import ModelFacts, read_settings
from gaze_core.hub.model_leaks import refuse_leaks
from gaze_core.hub.rendering import UNNAMED_REPO
from gaze_core.hub.seal import CARD, is_edited

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
PROCESSOR = "preprocessor_config.json"
RECIPE = "recipe.yaml"
_SHARD = r"model-\d+-of-\d+\.safetensors"
_SUPERSEDED = "|".join([_SHARD, *map(re.escape, (WEIGHTS, WEIGHTS_INDEX, PROCESSOR, RECIPE))])


def model_upload(folder: Path, repo_id: str) -> Upload:
    """Weights, configs, model code, recipe and card. A `GazeError` if something private is left in any of them."""
    facts = ModelFacts.read(folder)
    generated = model_card(facts, repo_id)
    own = (folder / CARD).read_bytes() if (folder / CARD).is_file() else b""
    texts = {
        CARD: own.replace(UNNAMED_REPO.encode(), repo_id.encode()) if is_edited(own) else generated,
        "config.json": _json(facts.config),
    }
    if processor := without_paths_and_tokens(read_settings(folder / PROCESSOR)):
        texts[PROCESSOR] = _json(processor)
    if facts.recipe:
        texts[RECIPE] = yaml.safe_dump(facts.recipe, sort_keys=False, allow_unicode=True).encode()
    code = _model_code(folder, [facts.config, processor])
    refuse_leaks(folder, repo_id, facts, processor, texts, code)
    return Upload("model", {**texts, **code, **_weights(folder)}, _SUPERSEDED)


def _json(settings: dict) -> bytes:
    return (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode()


def _weights(folder: Path) -> dict[str, Path | bytes]:
    if (folder / WEIGHTS).is_file():
        return {WEIGHTS: _without_notes(folder / WEIGHTS)}
    shards = read_settings(folder / WEIGHTS_INDEX).get("weight_map")
    if not shards or not all(re.fullmatch(_SHARD, name) for name in shards.values()):
        raise GazeError(f"{folder} has no {WEIGHTS}, and pickled weights are not sent. Save with `save_pretrained`.")
    index = _json({"metadata": {}, "weight_map": shards})
    return {WEIGHTS_INDEX: index, **{name: _without_notes(folder / name) for name in sorted(set(shards.values()))}}


def _without_notes(path: Path) -> Path | bytes:
    """The weights without the free text that their header can carry."""
    try:
        with safe_open(path, "numpy") as weights:
            if (weights.metadata() or {}).items() <= {"format": "pt"}.items():
                return path
    except (SafetensorError, OSError) as error:
        raise GazeError(f"{path} is damaged or incomplete ({error}). Restore it, or train again.") from error
    from safetensors.torch import load_file, save

    return save(load_file(path), metadata={"format": "pt"})


def _model_code(folder: Path, configs: list[dict]) -> dict[str, bytes]:
    """The modules that `auto_map` names and the siblings that they import, but no other script in the folder."""
    named = json.dumps([config.get("auto_map") for config in configs])
    waiting, code = re.findall(r'"(\w+)\.\w+"', named), {}
    while waiting:
        path = folder / f"{waiting.pop()}.py"
        if path.name not in code:
            if not path.is_file():
                raise GazeError(f"{folder} lacks {path.name}, without which the model cannot load. Save it again.")
            code[path.name] = path.read_bytes()
            waiting += re.findall(r"^\s*from \.(\w+) import", code[path.name].decode(), re.MULTILINE)
    return code
