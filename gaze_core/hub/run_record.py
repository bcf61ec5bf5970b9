"""What a trainer knows and a model folder would not otherwise say, kept for the card and the search for leaks."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gaze_core.errors import GazeError
from gaze_core.files import cache_folder, file_digest, replacing

RECORD = "trainer_run.json"
RECIPE, SPLIT, RESULTS = "recipe.yaml", "split.csv", "all_results.json"
TEST_RESULTS = "test_results.json"
VERSION = 1


@dataclass(frozen=True)
class RunRecord:
    """It names no person or image, and stands in for the recipe where a user's own script did the training."""

    settings: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    earlier_results: dict[str, str] = field(default_factory=dict)
    """By file name, the digests of the results that an earlier run had left in the folder when this one began."""

    def write(self, folder: Path) -> None:
        with replacing(folder / RECORD) as partial:
            partial.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=2) + "\n")


def result_digests(folder: Path) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in (RESULTS, TEST_RESULTS) if (folder / name).is_file()}


def require_finished(folder: Path) -> None:
    """Refuse the folder of a training that began and has not written its results."""
    if all((folder / name).exists() for name in (RECIPE, SPLIT)) and not (folder / RESULTS).exists():
        raise GazeError(f"The run in {folder} did not finish. Train again with --resume_from_checkpoint.")


def run_folder(folder: Path) -> Path:
    """A checkpoint's settings and split are in the folder above it."""
    folder = folder.resolve()
    return folder.parent if folder.name.startswith("checkpoint-") else folder


def remember_names(folder: Path, names: Iterable[tuple[str, str]]) -> None:
    """Keep a run's (kind, name) pairs in the private cache, where no copy or upload of `folder` takes them along."""
    with replacing(_names_file(folder)) as partial:
        partial.write_text(json.dumps(sorted(set(names))))


def remembered_names(folder: Path) -> list[tuple[str, str]]:
    path = _names_file(folder)
    return [(kind, name) for kind, name in json.loads(path.read_text())] if path.is_file() else []


def _names_file(folder: Path) -> Path:
    return cache_folder("names") / f"{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:32]}.json"
