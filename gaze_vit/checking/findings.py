"""What a check has to say, in words: each finding names what is wrong and what to do."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np

from gaze_core.data.cohort import Cohort
from gaze_core.data.label_sheet import TABLES
from gaze_core.data.labels import label_key, positive_index
from gaze_core.data.scanpaths import Funnel
from gaze_core.data.splits import split_cohort
from gaze_core.data.tables import TABLE_SUFFIXES, find_table
from gaze_core.errors import GazeError
from gaze_vit.checking import counts
from gaze_vit.checking.alignment import Alignment
from gaze_vit.checking.background import BlankGaze
from gaze_vit.checking.duplicates import Copies
from gaze_vit.checking.shortcuts import Shortcut

_NAMED = 5
_MAX_COMPARED_CLASSES = 100
_IMPORT_AGAIN = (
    "Look at the scanpaths. Then import again with the right --placement and --screen (and --origin, with --columns), "
    "or correct the surface or calibration in the tracker's software and export again."
)


@dataclass(frozen=True)
class Finding:
    """A fault stops training. A warning may spoil its result. `section` is where the page shows more."""

    level: Literal["fault", "warning", "note"]
    text: str
    section: str = ""


def about_files(folder: Path, unlabelled: Sequence[str]) -> Iterator[Finding]:
    """Files that look as if they were meant to be read, and are not."""
    tables = {path.stem.casefold(): path for path in folder.iterdir() if path.suffix.lower() in TABLE_SUFFIXES}
    read = {name for name in TABLES if find_table(folder, name)}
    for stem in sorted(tables.keys() - set(TABLES)):
        for meant in difflib.get_close_matches(stem, set(TABLES) - read, n=1, cutoff=0.75):
            path = tables[stem]
            yield Finding("warning", f"{path.name} is not read. If it should be, name it {meant}{path.suffix}.")
    if unlabelled:
        yield Finding("note", f"Left out, having no label: {plural(len(unlabelled), 'image')} ({_some(unlabelled)}).")


def about_labels(cohort: Cohort, positive_label: str | None) -> Iterator[Finding]:
    """What the classes and patients would make of a split."""
    sizes = np.bincount(cohort.labels, minlength=len(cohort.classes))
    by_size = [int(label) for label in np.argsort(sizes, kind="stable")[:_MAX_COMPARED_CLASSES]]
    for rare, common in combinations(by_size, 2):
        names = cohort.classes[rare], cohort.classes[common]
        likeness = difflib.SequenceMatcher(a=label_key(names[0]), b=label_key(names[1])).ratio()
        if 5 * sizes[rare] <= sizes[common] and likeness > 0.85:
            text = f"The label '{names[0]}' ({plural(sizes[rare], 'image')}) is a class of its own."
            yield Finding("warning", f"{text} If it means '{names[1]}', correct it.", "counts")
    if np.count_nonzero(sizes) == len(sizes) > 1:
        try:
            split_cohort(cohort)
        except GazeError as error:
            yield Finding("warning", f"Training with the default split would stop. {error}", "counts")
    try:
        positive_index(cohort.classes, positive_label)
    except GazeError as error:
        yield Finding("note", str(error), "counts")
    if len(cohort) and not cohort.names_patients:
        text = "Each image counts as a patient of its own. If a patient has several, add a patient column."
        yield Finding("note", text, "counts")


def about_readers(cohort: Cohort) -> Iterator[Finding]:
    """Readers who stand in one table and not in another, which is often a name spelled in two ways."""
    readers = counts.by_reader(cohort)
    if not cohort.has_gaze.any():
        text = "No image has gaze. Add it with `gaze-vit import`, or train on the labels alone with --alpha 0."
        yield Finding("note", text)
    elif names := [reader["name"] for reader in readers if not reader["readings"]]:
        text = f"Readers with conclusions but no fixations: {_some(names)}. Spell each name alike in every table."
        yield Finding("warning", text, "readers")
    if names := [reader["name"] for reader in readers if reader["role"] == ""]:
        yield Finding("warning", f"Readers without a role, who do not count as experts: {_some(names)}.", "readers")


def about_gaze(cohort: Cohort, alignment: Alignment, blank: BlankGaze | None) -> Iterator[Finding]:
    """Gaze that looks flipped or shifted."""
    if blank:
        text = (
            f"{blank.before:.0%} of all fixations lie on blank background, but {blank.after:.0%} when {blank.change}. "
            f"The whole folder's gaze may be in the wrong frame. {_IMPORT_AGAIN}"
        )
        yield Finding("warning", text, "scanpaths")
    for name, misfit in alignment.readers.items():
        text = f"The gaze of reader '{name}' agrees better with the other readers when {misfit.change}"
        yield Finding("warning", f"{text} (CC {misfit.before:z.2f} to {misfit.after:.2f}). {_IMPORT_AGAIN}", "readers")
    flagged = [
        f"{reading.reader} on {case.image_id}, {flip.change}"
        for case in cohort.cases
        for reading in case.readings
        if (flip := alignment.readings.get(reading))
    ]
    if flagged:
        text = (
            f"Better agreement with the other readers when flipped, in {plural(len(flagged), 'reading')} of "
            f"{counts.totals(cohort.cases)['readings']:,}: {_some(flagged, '; ')}. "
            "A few do so by chance, so look at their scanpaths."
        )
        yield Finding("warning", text, "flagged")


def about_copies(copies: Sequence[Copies]) -> Iterator[Finding]:
    """A finding for each kind of duplicate. Identical images in two splits are a fault of the folder as well."""
    kinds: dict[tuple[bool, str], list[str]] = {}
    for found in copies:
        ids = _some([case.image_id for case in found.cases], " = ")
        kinds.setdefault((found.identical, " and ".join(found.across)), []).append(ids)
    for (identical, what), names in kinds.items():
        heading = f"{'Identical images' if identical else 'Near copies'}{f' with different {what}' if what else ''}"
        advice = " They count twice, so keep one of each." * identical
        level: Literal["warning", "note"] = "warning" if identical or what else "note"
        yield Finding(level, f"{heading}: {_some(names, '; ')}.{advice}", "duplicates")


def about_shortcuts(shortcuts: Sequence[Shortcut]) -> Iterator[Finding]:
    """A warning for each property or column that gives the label away."""
    for shortcut in (shortcut for shortcut in shortcuts if shortcut.strong):
        meaning = (
            "Traces of it survive resizing, so a model can score well without reading the anatomy."
            if shortcut.in_pixels
            else "That is harmless if it follows from the diagnosis. If not, a model may learn it instead."
        )
        name = shortcut.name[0].upper() + shortcut.name[1:]
        text = f"{name} alone predicts the label '{shortcut.label}' (AUROC {shortcut.auroc:.2f}). {meaning}"
        yield Finding("warning", text, "shortcuts")


def about_funnel(funnel: Funnel) -> Iterator[Finding]:
    """The filter that leaves FOI-ViT no scanpath."""
    if funnel.stages[0].left and funnel.problem:
        yield Finding("note", f"FOI-ViT: {funnel.problem}", "funnel")


def verdict(findings: Sequence[Finding]) -> str:
    """One sentence on whether the folder can be trained on."""
    levels = Counter(finding.level for finding in findings)
    warnings = plural(levels["warning"], "warning") if levels["warning"] else "no warnings"
    if levels["fault"]:
        return f"Training refuses this folder until its faults are corrected. The check also gives {warnings}."
    return f"No faults, and {warnings}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _some(names: Sequence[str], separator: str = ", ") -> str:
    return separator.join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
