"""Searching the text of a model upload for the names that its run knew."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from gaze_core.data.tables import read_table
from gaze_core.errors import Problems
from gaze_core.hub.cards import model_card
from gaze_core.hub.leaks import PrivateNames, names_in
from gaze_core.hub.model_facts import ModelFacts
from gaze_core.hub.run_record import SPLIT, remembered_names, run_folder

_STOCK_TEXT = frozenset({"architectures", "auto_map", "dtype", "hidden_act", "model_type", "problem_type"})
_STOCK_WORDS = "name left top right bottom height width shortest_edge longest_edge"


def refuse_leaks(
    folder: Path,
    repo_id: str,
    facts: ModelFacts,
    processor: dict[str, Any],
    texts: dict[str, bytes],
    code: dict[str, bytes],
) -> None:
    """Raise a `GazeError` that lists each line with a name, a local path or a token."""
    names, problems = _names_of_the_run(run_folder(folder)), Problems()
    regions = [region | {"name": ""} for region in facts.config.get("hidden_regions") or []]
    without_free_text = replace(facts, config=facts.config | {"hidden_regions": regions}, card_metadata={})
    names.allow(model_card(without_free_text, repo_id).decode())
    names.allow(_STOCK_WORDS)
    for key, value in [*facts.config.items(), *processor.items()]:
        is_stock = key in _STOCK_TEXT or key.endswith("_type") or isinstance(value, int | float)
        names.allow(f"{key} {value}" if is_stock else key)
    for file, content in texts.items():
        names.check(file, content.decode(errors="replace"), problems)
    for file, content in code.items():
        source = content.decode(errors="replace")
        names.allow("\n".join(set(re.findall(r"[a-z]+", source))))  # Code is full of ordinary words.
        names.check(file, source, problems)
    problems.raise_if_any(f"Nothing was sent, because {folder}")


def _names_of_the_run(folder: Path) -> PrivateNames:
    """split.csv travels with the folder. Readers' names are known only where the model was trained."""
    names = PrivateNames()
    names.add(remembered_names(folder))
    if (folder / SPLIT).is_file():
        split = read_table(folder / SPLIT, ["image"], ["patient"])
        names.add(names_in(split["image"], split.get("patient", [])))
    return names
