"""Counts by class, patient, split and reader."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from gaze_core.data.cohort import Case, Cohort, Reading
from gaze_core.data.names import text_key
from gaze_core.data.splits import PARTS


def totals(cases: Sequence[Case]) -> dict[str, int]:
    """Images, patients, images with gaze, readings with gaze and fixations."""
    lengths = [len(reading.xy) for case in cases for reading in case.readings]
    return {
        "images": len(cases),
        "patients": len({text_key(case.patient) for case in cases}),
        "with_gaze": sum(len(case.xy) > 0 for case in cases),
        "readings": sum(map(bool, lengths)),
        "fixations": sum(lengths),
    }


def by_class(cohort: Cohort) -> list[dict[str, Any]]:
    """A row a class: its `name`, its `totals`, and in `parts` its images in each part of a `split` column."""
    members: list[list[Case]] = [[] for _ in cohort.classes]
    for case in cohort.cases:
        members[case.label].append(case)
    used = {case.columns.get("split") for case in cohort.cases}
    rows = []
    for name, cases in zip(cohort.classes, members, strict=True):
        parts = {part: sum(case.columns.get("split") == part for case in cases) for part in PARTS if part in used}
        rows.append({"name": name, **totals(cases), "parts": parts})
    return rows


def by_patient(cohort: Cohort) -> list[dict[str, Any]]:
    """A row a patient, those with most images first: `name`, `totals` and the `labels` of her images."""
    members = defaultdict(list)
    for case in cohort.cases:
        members[text_key(case.patient)].append(case)
    return [
        {"name": cases[0].patient, **totals(cases), "labels": sorted({cohort.classes[case.label] for case in cases})}
        for cases in sorted(members.values(), key=len, reverse=True)
    ]


def by_reader(cohort: Cohort) -> list[dict[str, Any]]:
    """A row a reader, by name."""
    members: dict[str, list[Reading]] = defaultdict(list)
    for case in cohort.cases:
        for reading in case.readings:
            members[reading.reader].append(reading)
    rows = []
    for name, readings in sorted(members.items()):
        lengths = [len(reading.xy) for reading in readings if len(reading.xy)]
        durations = np.concatenate([reading.duration_ms for reading in readings])
        durations = durations[~np.isnan(durations)]
        rows.append(
            {
                "name": name,
                "role": readings[0].role,
                "readings": len(lengths),
                "fixations": sum(lengths),
                "median_fixations": float(np.median(lengths)) if lengths else None,
                "median_duration_ms": float(np.median(durations)) if len(durations) else None,
                "conclusions": sum(r.score is not None or r.diagnosis is not None for r in readings),
            }
        )
    return rows
