"""The files that a training leaves beside its model, and the rule that no run overwrites another."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from gaze_core.data.cache import ImageCache
from gaze_core.data.cohort import Cohort
from gaze_core.data.names import text_key
from gaze_core.data.regions import Region
from gaze_core.data.splits import PARTS, Split
from gaze_core.data.tables import read_table, write_table
from gaze_core.errors import GazeError
from gaze_core.files import replacing
from gaze_core.hub.run_record import RECIPE, RESULTS, SPLIT

if TYPE_CHECKING:
    from gaze_vit.recipe import Recipe

PREDICTIONS = "test_predictions.csv"
LEFT_OUT = "left_out"
"""In split.csv, an image that was neither trained nor scored on: its patient gave the model's scanpath."""
SEEN = ("train", "validation", LEFT_OUT)
LAST = ("last", "true", "True")
"""Values of --resume_from_checkpoint that mean the output folder's latest checkpoint."""

_MAY_CHANGE_ON_RESUME = ("num_train_epochs", "max_steps", "logging_", "dataloader_", "disable_tqdm", "report_to")


def require_unused(folder: Path, resume: object = None) -> None:
    """Refuse an output folder that holds anything, unless it holds the run that is being resumed."""
    if folder.exists() and not folder.is_dir():
        raise GazeError(f"--output_dir {folder} is a file. Name a new or empty folder.")
    if not folder.exists() or not any(folder.iterdir()):
        return
    is_run = (folder / RECIPE).exists() and (folder / SPLIT).exists()
    is_finished = (folder / RESULTS).exists()
    is_spent = is_finished and not any(folder.glob("checkpoint-*"))
    is_own = resume and (str(resume) in LAST or Path(str(resume)).resolve().parent == folder.resolve())
    if not (is_run and is_own) or is_spent:
        more = ", or pass --resume_from_checkpoint to go on with its run" if is_run and not is_finished else ""
        raise GazeError(f"--output_dir {folder} is not empty. Name a new or empty folder{more}.")


def require_same_run(folder: Path, recipe: "Recipe", cohort: Cohort) -> None:
    """Refuse to go on from the run in `folder` with other data or flags, which could test on what it trained on."""
    if not (folder / RECIPE).exists():
        return
    text = (folder / RECIPE).read_text(encoding="utf-8")
    if not text.startswith(_data_note(cohort)):
        raise GazeError(f"The data has changed since the run in {folder} began. Start anew, in a new folder.")
    earlier, now = yaml.safe_load(text), recipe.stored()
    for name in sorted(earlier.keys() | now.keys()):
        if earlier.get(name) != now.get(name) and not name.startswith(_MAY_CHANGE_ON_RESUME):
            was, is_now = (settings.get(name, "not given") for settings in (earlier, now))
            raise GazeError(
                f"--{name} was {was} when the run in {folder} began, and is {is_now} now. "
                "Resume with the same flags, or start anew in a new folder."
            )


def begin_run(folder: Path, recipe: "Recipe", cohort: Cohort, split: Split) -> None:
    """Record the recipe and the split, and mark the run as unfinished."""
    (folder / RESULTS).unlink(missing_ok=True)
    write_table(_split_table(cohort, split), folder / SPLIT)
    with replacing(folder / RECIPE) as partial:
        settings = yaml.safe_dump(recipe.stored(), sort_keys=False, allow_unicode=True)
        partial.write_text(_data_note(cohort) + settings, "utf-8")


def write_results(folder: Path, results: Mapping[str, Any]) -> None:
    """all_results.json marks a run as finished. An undefined score is left out, since JSON has no NaN."""
    defined = {name: value for name, value in results.items() if not (isinstance(value, float) and math.isnan(value))}
    with replacing(folder / RESULTS) as partial:
        partial.write_text(json.dumps(defined, indent=2, sort_keys=True) + "\n")


def read_split(folder: Path) -> pd.DataFrame | None:
    """A run's `image`, `patient`, `split` and `digest` columns, or None for a model that came without them."""
    return read_table(folder / SPLIT, ["image", "patient", "split", "digest"]) if (folder / SPLIT).is_file() else None


def parts_in_run(folder: Path, cohort: Cohort, regions: Iterable[Region]) -> list[str | None]:
    """For each case, the part of a run that held its pixels or its patient, or None. `regions` are the run's."""
    table = read_split(folder)
    if table is None:
        return [None] * len(cohort)
    by_pixels = dict(zip(table["digest"], table["split"], strict=True))
    named = table[table["patient"] != table["image"]]
    by_patient = dict(zip(named["patient"].map(text_key), named["split"], strict=True))
    parts = []
    prepared = ImageCache(regions).prepare([case.path for case in cohort.cases])
    for case, facts in zip(cohort.cases, prepared, strict=True):
        found = {by_pixels.get(getattr(facts, "digest", "")), by_patient.get(text_key(case.patient))}
        parts.append(next((part for part in (LEFT_OUT, *PARTS) if part in found), None))
    return parts


def _split_table(cohort: Cohort, split: Split) -> pd.DataFrame:
    parts = {int(number): part for part in PARTS for number in getattr(split, part)}
    rows = [
        (case.image_id, case.patient, cohort.classes[case.label], parts.get(number, LEFT_OUT), case.digest)
        for number, case in enumerate(cohort.cases)
    ]
    return pd.DataFrame(rows, columns=["image", "patient", "label", "split", "digest"])


def _data_note(cohort: Cohort) -> str:
    return f"# Data digest: {cohort.digest}\n"
