"""The fixed list of files that a model sends, and the search of their text for the names that its run knew."""

import json
import re
from dataclasses import replace
from pathlib import Path

import yaml
from safetensors import SafetensorError, safe_open

from gaze_core.errors import GazeError, Problems
from gaze_core.files import read_mapping, require_readable
from gaze_core.hub.cards import CARD, UNNAMED_REPO, is_edited
from gaze_core.hub.client import Upload
from gaze_core.hub.leaks import PrivateNames, names_in, without_paths_and_tokens
from gaze_core.hub.model_card import model_card
from gaze_core.hub.model_facts import ModelFacts
from gaze_core.runs.folder import CONFIG, RECIPE, Run

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
PROCESSOR = "preprocessor_config.json"
_SHARD = r"model-\d+-of-\d+\.safetensors"
_SUPERSEDED = "|".join([_SHARD, *map(re.escape, (WEIGHTS, WEIGHTS_INDEX, PROCESSOR, RECIPE))])
_STOCK_TEXT = frozenset(
    {"architectures", "auto_map", "dtype", "hidden_act", "model_type", "problem_type", "trained_by"}
)
_STOCK_WORDS = (
    "name left top right bottom height width shortest_edge longest_edge "
    "page halves layouts layout eye od os greys sizes"
)


def model_upload(folder: Path, repo_id: str) -> Upload:
    """Weights, configs, model code, recipe and card. A `GazeError` if something private is left in any of them."""
    facts = ModelFacts.read(folder)
    generated = model_card(facts, repo_id)
    own = (folder / CARD).read_bytes() if (folder / CARD).is_file() else b""
    texts = {
        CARD: own.replace(UNNAMED_REPO.encode(), repo_id.encode()) if is_edited(own) else generated,
        CONFIG: _json(facts.config),
    }
    if processor := without_paths_and_tokens(read_mapping(folder / PROCESSOR)):
        texts[PROCESSOR] = _json(processor)
    if facts.recipe:
        texts[RECIPE] = yaml.safe_dump(facts.recipe, sort_keys=False, allow_unicode=True).encode()
    code = _model_code(folder, [facts.config, processor])
    names, problems = _private_names(Run(folder), repo_id, facts, processor), Problems()
    for file, content in (texts | code).items():
        text = content.decode(errors="replace")
        if file in code:
            names.allow("\n".join(set(re.findall(r"[a-z]+", text))))  # Code is full of ordinary words.
        names.check(file, text, problems)
    problems.raise_if_any(f"Nothing was sent, because {folder}")
    return Upload("model", {**texts, **code, **_weights(folder)}, _SUPERSEDED)


def _private_names(run: Run, repo_id: str, facts: ModelFacts, processor: dict) -> PrivateNames:
    """split.csv travels with the folder. Readers' names are known only where the model was trained."""
    names, split = PrivateNames(), run.root.seen().table
    names.add([*run.names(), *names_in(split["image"], split["patient"])])
    regions = [region | {"name": ""} for region in facts.config.get("hidden_regions") or []]
    without_free_text = replace(facts, config=facts.config | {"hidden_regions": regions}, card_metadata={})
    names.allow(model_card(without_free_text, repo_id).decode())
    names.allow(_STOCK_WORDS)
    for key, value in [*facts.config.items(), *processor.items()]:
        is_stock = key in _STOCK_TEXT or key.endswith("_type") or isinstance(value, int | float)
        names.allow(f"{key} {value}" if is_stock else key)
    return names


def _json(settings: dict) -> bytes:
    return (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode()


def _weights(folder: Path) -> dict[str, Path | bytes]:
    if (folder / WEIGHTS).is_file():
        return {WEIGHTS: _without_notes(folder / WEIGHTS)}
    shards = read_mapping(folder / WEIGHTS_INDEX).get("weight_map")
    if not shards or not all(re.fullmatch(_SHARD, name) for name in shards.values()):
        raise GazeError(f"{folder} has no {WEIGHTS}, and pickled weights are not sent. Save with `save_pretrained`.")
    index = _json({"metadata": {}, "weight_map": shards})
    return {WEIGHTS_INDEX: index, **{name: _without_notes(folder / name) for name in sorted(set(shards.values()))}}


def _without_notes(path: Path) -> Path | bytes:
    """The weights without the free text that their header can carry."""
    require_readable([path])
    try:
        with safe_open(path, "numpy") as weights:
            if (weights.metadata() or {}).items() <= {"format": "pt"}.items():
                return path
    except (SafetensorError, FileNotFoundError) as error:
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
