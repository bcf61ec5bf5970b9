"""Running every check on a data folder."""

from dataclasses import replace
from pathlib import Path

from gaze_core.data.cohort import Cohort
from gaze_core.data.folder import read_tables
from gaze_core.data.labels import positive_index
from gaze_core.data.scanpaths import Funnel, ScanpathFilters, find_scanpaths
from gaze_core.errors import GazeError
from gaze_core.locating import locate
from gaze_vit.checking import findings as words
from gaze_vit.checking import gallery
from gaze_vit.checking.alignment import align
from gaze_vit.checking.background import find_blank_gaze
from gaze_vit.checking.duplicates import find_copies
from gaze_vit.checking.findings import Finding
from gaze_vit.checking.page import claiming_page, write_report
from gaze_vit.checking.result import CheckResult
from gaze_vit.checking.shortcuts import find_shortcuts
from gaze_vit.checking.thumbnails import CACHED_SIZE, thumbnails

_LEVELS = ("fault", "warning", "note")


def check(
    data: str | Path, output_dir: str | Path | None = None, positive_label: str | None = None, max_images: int = 200
) -> CheckResult:
    """Examine a data folder, and write `report.html` into `output_dir`, by default the folder's `check/`.

    Faults in the folder are findings. Only labels that cannot be read at all raise a `GazeError`.
    """
    if max_images < 0:
        raise GazeError(f"--max_images is {max_images}. Give 0 or more.")
    folder = locate(data)
    with claiming_page(folder / "check" if output_dir is None else Path(output_dir)) as report:
        return _examine(folder, report, positive_label, max_images)


def _examine(folder: Path, report: Path, positive_label: str | None, max_images: int) -> CheckResult:
    tables = read_tables(folder)
    positive = _positive_class(tables.cohort, positive_label)
    alignment = align(tables.cohort)
    shown = gallery.choose(tables.cohort, alignment, max_images)
    gallery.prepare(tables.cohort, shown)
    cohort = tables.open_images([CACHED_SIZE])
    small = thumbnails(cohort)
    copies, shortcuts = find_copies(cohort), find_shortcuts(cohort)
    funnel = _funnel(cohort, positive_label)
    findings = [
        *(Finding("fault", line) for line in tables.problems.lines()),
        *(Finding("warning", line) for line in tables.misses),
        *(Finding("note", line) for line in tables.problems.notes),
        *words.about_gaze(cohort, alignment, find_blank_gaze(cohort, small)),
        *words.about_copies(copies),
        *words.about_shortcuts(shortcuts),
        *words.about_labels(cohort, positive_label),
        *words.about_readers(cohort),
        *words.about_files(folder, () if tables.problems else tables.unlabelled),
        *words.about_funnel(funnel),
    ]
    findings.sort(key=lambda finding: _LEVELS.index(finding.level))
    result = CheckResult(cohort, positive, tuple(findings), alignment, funnel, copies, shortcuts, report)
    write_report(result, folder.resolve().name, shown)
    return result


def _positive_class(cohort: Cohort, positive_label: str | None) -> str | None:
    try:
        index = positive_index(cohort.classes, positive_label)
    except GazeError:
        if positive_label is not None:
            raise
        return None
    return None if index is None else cohort.classes[index]


def _funnel(cohort: Cohort, positive_label: str | None) -> Funnel:
    """The paper's filters, as far as they can run: a score says nothing until the positive class is known."""
    try:
        return find_scanpaths(cohort, positive_label=positive_label)
    except GazeError:
        funnel = find_scanpaths(cohort, ScanpathFilters(correct_only=False))
    stages = (
        replace(stage, skipped="it needs --positive_label") if "--correct_only" in stage.skipped else stage
        for stage in funnel.stages
    )
    return replace(funnel, stages=tuple(stages))
