"""The study's folder: no other folder is written into, and no other study's results pass for this one's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gaze_core.errors import GazeError
from gaze_core.files import locked, read_mapping
from gaze_core.outputs import OutputFolder

RECORD = "study.json"
_TABLES = ("summary", "folds", "predictions", "comparisons", "subgroups", "mann_whitney")
_FIGURES = ("violin", "roc", "calibration", "power")
_RESULTS = ("report.html", "summary.tex", *(f"{n}.csv" for n in _TABLES), *(f"{n}.pdf" for n in _FIGURES), RECORD)

log = logging.getLogger(__name__)


class StudyFolder(OutputFolder):
    def require_own(self) -> None:
        """Refuse a folder that holds anything but a study."""
        is_study = (self.path / "fits" / "locks").is_dir() or [*self.path.glob("[!.]*")] == [self.path / "fits"]
        self.require_empty(unless=is_study, cure="an earlier study's")

    def set_aside_other_results(self, digest: str) -> None:
        """Move the results to earlier/N, unless they are those of the study with this digest."""
        with suppress(GazeError):
            if read_mapping(self.path / RECORD).get("digest") == digest:
                return
        if target := self.set_aside(_RESULTS):
            log.warning("%s held the results of a different study. They are now in %s.", self.path, target)

    @contextmanager
    def writing_results(self) -> Iterator[None]:
        """One process at a time. A result that somebody has edited moves to earlier/N first."""
        with locked(self.path / ".results.lock"):
            if target := self.set_aside(name for name in self.edited("study") if name in _RESULTS):
                log.warning("The results that were edited are now in %s.", target)
            try:
                yield
            finally:
                self.sign("study", (self.path / name for name in _RESULTS))
