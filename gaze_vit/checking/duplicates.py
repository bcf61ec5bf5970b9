"""Images that stand in the data twice: identical, or saved again at another size or quality."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.names import text_key

_MAX_GREY_LEVELS = 3.0
_MAX_SHARE_OF_USUAL = 0.1  # Reports in one layout all look alike, so the usual difference lowers the limit.
_SKETCH_LENGTH, _CANDIDATES = 12, 4


@dataclass(frozen=True)
class Copies:
    """Cases that show one picture. `across` names what they differ in: splits, labels, patients."""

    cases: tuple[Case, ...]
    identical: bool
    across: tuple[str, ...]


def find_copies(cohort: Cohort, thumbnails: np.ndarray) -> list[Copies]:
    """Each set of identical images, then each set of near copies, which has one image for each distinct content."""
    same: dict[str, list[int]] = {}
    for position, case in enumerate(cohort.cases):
        same.setdefault(case.digest, []).append(position)
    sets = list(same.values())
    near = [[sets[n] for n in group] for group in _alike(thumbnails[[positions[0] for positions in sets]])]
    return [
        *(_copies(cohort, positions, True) for positions in sets if len(positions) > 1),
        *(_copies(cohort, [position for positions in group for position in positions], False) for group in near),
    ]


def _copies(cohort: Cohort, positions: list[int], identical: bool) -> Copies:
    cases = cohort.select(positions).cases
    values: dict[str, set[object]] = {
        "splits": {case.columns.get("split") for case in cases},
        "labels": {case.label for case in cases},
        "patients": {text_key(case.patient) if case.patient != case.image_id else None for case in cases},
    }
    return Copies(cases, identical, tuple(name for name, found in values.items() if len(found) > 1))


def _alike(thumbnails: np.ndarray) -> list[list[int]]:
    """Groups of thumbnails that differ far less than is usual. A tree over short sketches spares trying all pairs."""
    count = len(thumbnails)
    if count < 2:
        return []
    flat, random = thumbnails.reshape(count, -1), np.random.default_rng(0)

    def difference(a: int, b: int) -> float:
        return float(np.sqrt(np.square(flat[a].astype(np.float32) - flat[b]).mean()))

    usual = np.median([difference(*random.choice(count, 2, replace=False)) for _ in range(200)])
    limit = min(_MAX_GREY_LEVELS, _MAX_SHARE_OF_USUAL * usual)
    # Scaled so that two sketches lie about `difference` apart.
    projection = random.normal(0, (flat.shape[1] * _SKETCH_LENGTH) ** -0.5, (flat.shape[1], _SKETCH_LENGTH))
    sketches = np.array([row @ projection for row in flat])
    _, nearest = KDTree(sketches).query(sketches, _CANDIDATES + 1, distance_upper_bound=2 * limit)
    groups = DisjointSet(range(count))
    for a, row in enumerate(nearest.tolist()):
        for b in row:
            if a != b < count and difference(a, b) <= limit:
                groups.merge(a, b)
    return [sorted(group) for group in groups.subsets() if len(group) > 1]
