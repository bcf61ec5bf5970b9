"""The study's folder: no other folder is written into, and no other study's results pass for this one's."""

import itertools
import json
import logging
from pathlib import Path

from gaze_core.errors import GazeError

RECORD = "study.json"
_TABLES = ("summary", "folds", "predictions", "comparisons", "subgroups", "mann_whitney")
_FIGURES = ("violin", "roc", "calibration", "power")
_RESULTS = ("report.html", "summary.tex", *(f"{n}.csv" for n in _TABLES), *(f"{n}.pdf" for n in _FIGURES), RECORD)

log = logging.getLogger(__name__)


def require_own(folder: Path) -> None:
    """Refuse a folder that holds anything but a study."""
    if folder.exists() and not folder.is_dir():
        raise GazeError(f"--output_dir {folder} is a file. Name a new or empty folder.")
    if any(path.name != "fits" for path in folder.glob("[!.]*")) and not (folder / "fits" / "locks").is_dir():
        raise GazeError(f"--output_dir {folder} is not empty and holds no study. Name a new or empty folder.")


def set_aside(folder: Path, digest: str) -> None:
    """Move the results in `folder` to earlier/N, unless they are those of the study with this digest."""
    try:
        if json.loads((folder / RECORD).read_bytes())["digest"] == digest:
            return
    except (FileNotFoundError, ValueError):
        pass
    if found := [folder / name for name in _RESULTS if (folder / name).exists()]:
        target = next(path for n in itertools.count(1) if not (path := folder / "earlier" / str(n)).exists())
        target.mkdir(parents=True)
        for path in found:
            path.rename(target / path.name)
        log.warning("%s held the results of a different study. They are now in %s.", folder, target)
