"""Images that stand in the data twice: identical, or saved again at another size or quality, or a frame later."""

from collections import defaultdict
from dataclasses import dataclass

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.names import text_key


@dataclass(frozen=True)
class Copies:
    """Cases that show one picture. `across` names what they differ in: splits, labels, patients."""

    cases: tuple[Case, ...]
    identical: bool
    across: tuple[str, ...]


def find_copies(cohort: Cohort) -> list[Copies]:
    """Each set of identical images, then each set of near copies."""
    same, near = defaultdict(list), defaultdict(list)
    for position, case in enumerate(cohort.cases):
        same[case.digest].append(position)
        near[case.copy_of].append(position)
    return [
        *(_copies(cohort, positions, True) for positions in same.values() if len(positions) > 1),
        *(_copies(cohort, positions, False) for first, positions in near.items() if first),
    ]


def _copies(cohort: Cohort, positions: list[int], identical: bool) -> Copies:
    cases = cohort.select(positions).cases
    values: dict[str, set[object]] = {
        "splits": {case.columns.get("split") for case in cases},
        "labels": {case.label for case in cases},
        "patients": {text_key(case.patient) if case.patient != case.image_id else None for case in cases},
    }
    return Copies(cases, identical, tuple(name for name, found in values.items() if len(found) > 1))
