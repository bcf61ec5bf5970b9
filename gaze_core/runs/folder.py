"""The files that a training leaves beside its model: how a run begins, is resumed and finishes."""

import hashlib
import json
import logging
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from gaze_core.data.cohort import Cohort
from gaze_core.data.regions import from_config
from gaze_core.data.splits import PARTS, Split
from gaze_core.data.tables import write_table
from gaze_core.errors import GazeError
from gaze_core.files import cache_folder, file_digest, read_mapping, require_readable, write_file
from gaze_core.outputs import OutputFolder
from gaze_core.runs.seen import SeenImages

CONFIG, RECIPE, SPLIT, RECORD, STATE = (
    "config.json",
    "recipe.yaml",
    "split.csv",
    "trainer_run.json",
    "trainer_state.json",
)
RESULTS, TEST_RESULTS, PREDICTIONS = "all_results.json", "test_results.json", "test_predictions.csv"
OWN_SPLIT = {SPLIT: "image.patient.label.split.digest"}
_DATA_NOTE = "# Data digest: {}\n"
_LAST = ("last", "true")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """trainer_run.json: what the trainer knew. It names nobody, and stands in for the recipe of a user's own script."""

    settings: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    card_lines: list[str] = field(default_factory=list)
    earlier_results: dict[str, str] = field(default_factory=dict)
    """By file name, the digests of the results that an earlier run had left in the folder when this one began."""


class Run(OutputFolder):
    """A folder with a model: a training's output, one of its checkpoints, or weights that were saved elsewhere."""

    @property
    def is_checkpoint(self) -> bool:
        prefix, _, step = self.path.resolve().name.partition("-")
        return prefix == "checkpoint" and step.isdecimal()

    @property
    def root(self) -> "Run":
        """The run that wrote this checkpoint, or else this one."""
        return Run(self.path.resolve().parent) if self.is_checkpoint else self

    @property
    def has_begun(self) -> bool:
        return (self.path / RECIPE).exists() and (self.path / SPLIT).exists()

    @property
    def is_finished(self) -> bool:
        return (self.path / RESULTS).exists()

    def require_finished(self) -> None:
        if self.has_begun and not self.is_finished:
            raise GazeError(f"The run in {self.path} did not finish. Train again with --resume_from_checkpoint.")

    def require_free(self, resume: object = None) -> None:
        """Refuse a folder that holds anything, unless that is the run which `resume` goes on with."""
        is_own = str(resume).lower() in _LAST or bool(
            resume and Path(str(resume)).resolve().parent == self.path.resolve()
        )
        can_go_on = self.has_begun and (not self.is_finished or any(self.path.glob("checkpoint-*")))
        cure = "pass --resume_from_checkpoint to go on with its run" if self.has_begun and not self.is_finished else ""
        self.require_empty(unless=can_go_on and is_own, cure=cure)

    def checkpoint(self, resume: object) -> Path | None:
        """The checkpoint that `resume` names. For `True` or `last`, the latest complete one, if there is any."""
        if str(resume).lower() in _LAST:
            found = [path for path in self.path.glob("checkpoint-*") if Run(path).is_checkpoint]
            for path in sorted(found, key=lambda path: -int(path.name.partition("-")[2])):
                if _is_complete(path):
                    return path
                log.warning("Skipping %s, which was not written to its end.", path)
            return None
        if resume and not _is_complete(Path(str(resume))):
            raise GazeError(f"{resume} is not a complete checkpoint. Name an earlier one.")
        return Path(str(resume)) if resume else None

    def begin(self, recipe: Mapping[str, Any], data_digest: str, seen: SeenImages) -> None:
        """Record the recipe and the split, and mark the run as unfinished."""
        (self.path / RESULTS).unlink(missing_ok=True)
        self.write_seen(seen)
        settings = yaml.safe_dump(dict(recipe), sort_keys=False, allow_unicode=True)
        write_file(self.path / RECIPE, _DATA_NOTE.format(data_digest) + settings)

    def begun_recipe(self, data_digest: str) -> dict[str, Any]:
        """The recipe that the run began with, if it did. Other data is refused: it might test on what was trained."""
        path = self.path / RECIPE
        if path.exists() and not path.read_text("utf-8").startswith(_DATA_NOTE.format(data_digest)):
            raise GazeError(f"The data has changed since the run in {self.path} began. Start anew, in a new folder.")
        return read_mapping(path)

    def finish(self, results: Mapping[str, Any], predictions: pd.DataFrame) -> None:
        """The results come last, and mark the run as finished. An undefined one is left out, since JSON has no NaN."""
        write_table(predictions, self.path / PREDICTIONS)
        defined = {name: one for name, one in results.items() if not (isinstance(one, float) and math.isnan(one))}
        write_file(self.path / RESULTS, json.dumps(defined, indent=2, sort_keys=True) + "\n")

    def describe_weights(self, record: Record, seen: SeenImages, names: Iterable[tuple[str, str]]) -> None:
        """Write what goes with every saved model. The private (kind, name) pairs stay in the cache, for `names`."""
        self.write_record(record)
        self.write_seen(seen)
        write_file(self._names_file, json.dumps(sorted(set(names))))

    def write_record(self, record: Record) -> None:
        write_file(self.path / RECORD, json.dumps({"version": 1, **asdict(record)}, indent=2) + "\n")

    def write_seen(self, seen: SeenImages) -> None:
        """Another model's record must not stay beside weights that have none."""
        if seen:
            self.own_files("training", OWN_SPLIT)
            write_table(seen.table, self.path / SPLIT)
            return
        with suppress(GazeError):
            for path in self.own_files("training", OWN_SPLIT):
                path.unlink()

    def seen(self) -> SeenImages:
        """What the weights have seen. It is empty for a model that came without its split.csv."""
        path = self._own_or_roots(SPLIT)
        if not path.is_file():
            return SeenImages()
        require_readable([path])
        return SeenImages.read(path, from_config(read_mapping(self.path / CONFIG).get("hidden_regions")))

    def begun_split(self, cohort: Cohort) -> Split | None:
        """The parts that the run began with, which today's rules might draw otherwise."""
        if not self.has_begun:
            return None
        parts = dict(self.seen().table[["image", "split"]].to_numpy())
        given = np.array([parts.get(case.image_id, "") for case in cohort.cases])
        return Split(*(np.flatnonzero(given == part) for part in PARTS)) if given.all() else None

    def names(self) -> list[tuple[str, str]]:
        """The run's private (kind, name) pairs, on the machine and at the path where it was saved."""
        return json.loads(self._names_file.read_text()) if self._names_file.is_file() else []

    def record(self) -> Record:
        stored = read_mapping(self._own_or_roots(RECORD))
        return Record(**{entry.name: stored[entry.name] for entry in fields(Record) if entry.name in stored})

    def result_digests(self) -> dict[str, str]:
        return {name: file_digest(self.path / name) for name in (RESULTS, TEST_RESULTS) if (self.path / name).is_file()}

    def recipe_and_results(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings and the scores of the weights that are here now."""
        record = self.record()
        recipe, results = read_mapping(self.root.path / RECIPE), read_mapping(self.path / RESULTS)
        if record.earlier_results:
            # The recipe describes weights that this run overwrote, and `save_metrics` mixes their results with its own.
            is_new = self.result_digests().get(TEST_RESULTS) != record.earlier_results.get(TEST_RESULTS)
            recipe, results = {}, read_mapping(self.path / TEST_RESULTS) if is_new else {}
        return recipe or record.settings, record.counts | results

    def history(self) -> list[dict[str, Any]]:
        """What training logged, an entry at a time."""
        return read_mapping(self.path / STATE).get("log_history", [])

    def _own_or_roots(self, name: str) -> Path:
        """The checkpoints of release 0.2.0 have no records of their own."""
        return self.path / name if (self.path / name).is_file() else self.root.path / name

    @property
    def _names_file(self) -> Path:
        return cache_folder("names") / f"{hashlib.sha256(bytes(self.root.path.resolve())).hexdigest()[:32]}.json"


def _is_complete(checkpoint: Path) -> bool:
    """Trainer writes its state last."""
    try:
        return bool(read_mapping(checkpoint / STATE))
    except GazeError:
        return False
