"""The readings that can guide a FOI-ViT: the paper's four filters, and a stable numbering of what passes them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gaze_core.data.cohort import Cohort, Reading
from gaze_core.data.labels import positive_index
from gaze_core.errors import GazeError


@dataclass
class ScanpathFilters:
    """Each field is a flag. The defaults are the paper's."""

    experts_only: bool = field(default=True, metadata={"help": "Keep only the scanpaths of experts."})
    correct_only: bool = field(default=True, metadata={"help": "Keep only those that ended in the right diagnosis."})
    min_fixations: int = field(default=41, metadata={"help": "Keep only those with at least this many fixations."})
    min_variance_quantile: float = field(
        default=0.5, metadata={"help": "Keep only those whose spatial variance reaches this quantile. 0 keeps all."}
    )

    def __post_init__(self) -> None:
        if self.min_fixations < 1:
            raise GazeError(f"--min_fixations is {self.min_fixations}. Give 1 or more.")
        if not 0 <= self.min_variance_quantile <= 1:
            raise GazeError(f"--min_variance_quantile is {self.min_variance_quantile}. Give a number from 0 to 1.")


@dataclass(frozen=True, eq=False)
class Scanpath:
    """A reading with gaze. `case` is the position of its image in the cohort."""

    case: int
    reading: Reading
    variance: float


@dataclass(frozen=True)
class Stage:
    """How many readings are left after a filter. `skipped` says why it did not run, and `cure` how to relax it."""

    name: str
    left: int
    skipped: str = ""
    cure: str = ""


@dataclass(frozen=True, eq=False)
class Funnel:
    """The filters' counts, and the scanpaths that passed. A scanpath's number is its position in `scanpaths`."""

    cohort: Cohort
    stages: tuple[Stage, ...]
    scanpaths: tuple[Scanpath, ...]

    def lines(self) -> list[str]:
        """A line for each stage."""
        return [f"{s.left:>6}  {s.name}{f' (skipped: {s.skipped})' if s.skipped else ''}" for s in self.stages]

    def listing(self) -> list[dict[str, Any]]:
        """A row for each scanpath, in the order of their numbers. It names images and readers, so it is private."""
        return [
            {
                "scanpath": number,
                "image": self.cohort.cases[scanpath.case].image_id,
                "eye": self.cohort.cases[scanpath.case].columns.get("eye", ""),
                "reader": scanpath.reading.reader,
                "trial": scanpath.reading.trial,
                "fixations": len(scanpath.reading.xy),
                "spatial_variance": round(scanpath.variance, 5),
            }
            for number, scanpath in enumerate(self.scanpaths)
        ]

    @property
    def problem(self) -> str | None:
        """The filter that left nothing and the flag that relaxes it, or None where a scanpath passed."""
        if not self.stages[0].left:
            return "The data has no fixations, and FOI-ViT needs a scanpath. Add some with `gaze-vit import`."
        for stage in self.stages:
            if not stage.left:
                return f"No scanpath passes the filter '{stage.name}'. Relax it with {stage.cure}."
        return None

    def choose(self, number: int | None, train: Iterable[int]) -> int:
        """`number` if there is such a scanpath, or for None the first whose image is at a position in `train`."""
        if self.problem:
            raise GazeError("\n".join([self.problem, *self.lines()]))
        last = len(self.scanpaths) - 1
        if number is None:
            training = set(train)
            number = next((n for n, scanpath in enumerate(self.scanpaths) if scanpath.case in training), None)
            if number is None:
                raise GazeError(
                    f"No scanpath comes from a training image. Pick one with --scanpath (0 to {last}), and its "
                    "patient is left out of the scores; or relax --min_fixations or --min_variance_quantile."
                )
        if not 0 <= number <= last:
            raise GazeError(f"--scanpath is {number}, but the scanpaths are numbered 0 to {last}. Give one of those.")
        return number


def spatial_variance(xy: np.ndarray) -> float:
    """var(x) + var(y) + cov(x, y) of (n, 2) points, as sample statistics. One point has none."""
    return round(float(np.triu(np.cov(xy.T)).sum()), 12) if len(xy) > 1 else 0.0


def is_correct(reading: Reading, label: int, classes: Sequence[str], positive: int | None) -> bool:
    """Whether the reader's diagnosis, or else her score, names the label. A score of 50 is never correct."""
    if reading.diagnosis is not None:
        return reading.diagnosis == classes[label]
    if reading.score is None or positive is None or reading.score == 50:
        return False
    return (reading.score > 50) == (label == positive)


def find_scanpaths(cohort: Cohort, filters: ScanpathFilters | None = None, positive_label: str | None = None) -> Funnel:
    """Filter the readings of a whole data folder, and number the survivors from the widest spatial variance down.

    The numbers therefore depend on no name, row order or split.
    """
    filters = filters or ScanpathFilters()
    kept = [
        Scanpath(position, reading, spatial_variance(reading.xy))
        for position, case in enumerate(cohort.cases)
        for reading in case.viewings
    ]
    stages = [Stage("readings with gaze", len(kept))]

    def narrow(name: str, passes: Callable[[Scanpath], bool], cure: str, skipped: str = "") -> None:
        kept[:] = kept if skipped else filter(passes, kept)
        stages.append(Stage(name, len(kept), skipped, cure))

    readings = [reading for case in cohort.cases for reading in case.readings]
    cure = "--experts_only false"
    absent = "" if any(reading.role is not None for reading in readings) else "there is no readers.csv"
    narrow("by an expert", lambda s: s.reading.role == "expert", cure, absent if filters.experts_only else cure)

    cure = "--correct_only false"
    skipped = _why_unjudged(readings, cohort.classes) if filters.correct_only else cure
    by_score = not skipped and any(r.score is not None and r.diagnosis is None for r in readings)
    positive = positive_index(cohort.classes, positive_label) if by_score else None
    narrow(
        "with a correct diagnosis",
        lambda s: is_correct(s.reading, cohort.cases[s.case].label, cohort.classes, positive),
        cure,
        skipped,
    )

    quantile = filters.min_variance_quantile
    threshold = np.quantile([s.variance for s in kept] or [0], quantile)
    narrow(
        f"with more than {filters.min_fixations - 1} fixations",
        lambda s: len(s.reading.xy) >= filters.min_fixations,
        f"--min_fixations {max((len(s.reading.xy) for s in kept), default=1)} or lower",
    )
    cure = "--min_variance_quantile 0"
    name = f"with spatial variance in the top {100 * (1 - quantile):g}%"
    narrow(name, lambda s: s.variance >= threshold, cure, "" if quantile else cure)

    kept.sort(key=lambda s: (-s.variance, s.reading.xy.tolist(), cohort.cases[s.case].digest))
    return Funnel(cohort, tuple(stages), tuple(kept))


def _why_unjudged(readings: Sequence[Reading], classes: Sequence[str]) -> str:
    if any(reading.diagnosis is not None for reading in readings):
        return ""
    if all(reading.score is None for reading in readings):
        return "there is no readings.csv, or it is empty"
    return "" if len(classes) == 2 else "a score chooses between two classes, so give readings.csv a diagnosis column"
