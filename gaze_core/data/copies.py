"""Near copies: one picture saved again, resized or a frame later. No split may part them.

Two images are compared by the correlation of their detail in a small sketch. Reports in one layout all correlate
highly, so what counts is how much closer two images are to each other than to the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gaze_core.data.cohort import Cohort
from gaze_core.data.views import Box, box_px
from gaze_core.errors import Problems

_SIDE, _BLUR, _MARGIN = 32, 4, (-0.01, -0.01, 0.01, 0.01)
_SHARES_OF_USUAL = (0.04, 0.3)  # For images that are all alike, and for those that differ freely.
_OTHERS_TRIED, _MAX_DISTANCE, _MIN_DETAIL = 500, 0.22, 0.5
_LAYOUT_IMAGES, _STILL = 8, 0.003
_COMPARED_AT_ONCE, _NEIGHBOURS, _TREES = 4096, 1024, 12


def sketch_of(image: Image.Image, hidden: Sequence[Box] = ()) -> bytes:
    """The hidden boxes are left out with a margin, since their edges fall differently at each size."""
    sketch = np.array(image.resize((_SIDE, _SIDE), Image.Resampling.BOX, reducing_gap=16).convert("L"))
    fill = np.median(sketch)
    for left, top, right, bottom in (box_px(tuple(np.add(box, _MARGIN).clip(0, 1)), sketch.shape) for box in hidden):
        sketch[top:bottom, left:right] = fill
    return sketch.tobytes()


def with_copies(cohort: Cohort, sketches: Sequence[bytes], problems: Problems) -> Cohort:
    """The cohort with a `copy_of` for each case that has a near copy."""
    digests = [case.digest for case in cohort.cases]
    distinct = np.unique(digests, return_index=True)[1]  # In an order that no name or row changes.
    details = _details([sketches[position] for position in distinct])
    groups = list(_groups(details, cohort.labels[distinct], np.flatnonzero(details.any(1))))
    first = {digests[position]: digests[distinct[group[0]]] for group in groups for position in distinct[group]}
    if groups:
        problems.note(
            f"{len(first):,} images are near copies, in {len(groups):,} sets. Each set stays on one side of a split."
        )
    return replace(cohort, cases=tuple(replace(case, copy_of=first.get(case.digest, "")) for case in cohort.cases))


def _details(sketches: Sequence[bytes]) -> np.ndarray:
    """(images, cells) of length 1, or 0 for a blank image: without each row's mean, and without broad shading."""
    details = np.frombuffer(b"".join(sketches), np.uint8).reshape(-1, _SIDE, _SIDE).astype(np.float32)
    for some in np.array_split(details, 1 + len(details) // _COMPARED_AT_ONCE):
        some -= some.mean(2, keepdims=True)
        some -= ndimage.gaussian_filter(some, _BLUR, axes=(1, 2))
        lengths = np.linalg.norm(some, axis=(1, 2), keepdims=True)
        some /= np.where(lengths > _MIN_DETAIL * _SIDE, lengths, np.inf)
    return details.reshape(-1, _SIDE**2)


def _groups(details: np.ndarray, labels: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """A large, loose set of several classes shares a layout, and a whole class a look. Each is searched again alone."""
    if len(members) < 2:
        return
    own = details if len(members) == len(details) else details[members]
    pairs = np.concatenate(list(_close_pairs(own)))
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(own), len(own)))
    class_sizes = np.bincount(labels)
    sets = connected_components(links, directed=False)[1]
    for group in np.split(members[np.argsort(sets, kind="stable")], np.cumsum(np.bincount(sets))[:-1]):
        counts = np.bincount(labels[group], minlength=len(class_sizes))
        is_large = len(group) > max(_LAYOUT_IMAGES, len(details) / 10) and counts.max() < 0.9 * len(group)
        is_layout = is_large and (len(group) > 0.4 * len(details) or _spread(details[group]) > _STILL)
        if is_layout or ((counts > 2) & (counts >= 0.9 * class_sizes)).any():
            yield from _groups(details, labels, group) if len(group) < len(members) else ()
        elif len(group) > 1:
            yield group


def _spread(details: np.ndarray) -> float:
    """The mean distance between two of them."""
    return 1 - float(np.square(details.mean(0)).sum())


def _close_pairs(details: np.ndarray) -> Iterator[np.ndarray]:
    """(pairs, 2) positions, a block at a time. An image's usual distance is that to the nearest fifth of the others."""
    random = np.random.default_rng(0)
    others = details[random.permutation(len(details))[:_OTHERS_TRIED]]
    rank = min(max(4, len(others) // 5 + 1), len(others) - 1)
    blocks = np.array_split(details, 1 + len(details) // _COMPARED_AT_ONCE)
    usual = np.concatenate([np.partition(1 - block @ others.T, rank, axis=1)[:, rank] for block in blocks])
    limits = np.clip(usual * np.clip(usual**2 / 1.5, *_SHARES_OF_USUAL), _STILL, _MAX_DISTANCE)
    for _ in range(1 if len(details) <= _COMPARED_AT_ONCE else _TREES):
        everyone = np.arange(len(details))
        for near in [everyone] if len(details) <= _COMPARED_AT_ONCE else _neighbourhoods(details, everyone, random):
            is_close = details[near] @ details[near].T > 1 - limits[near]
            yield near[np.argwhere(np.triu(is_close & is_close.T, 1))]


def _neighbourhoods(details: np.ndarray, members: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve the images along random directions, so that time grows with their number and not with its square."""
    if len(members) <= _NEIGHBOURS:
        yield members
        return
    direction = np.subtract(*details[random.choice(members, 2, replace=False)])
    along = np.concatenate([details[some] @ direction for some in np.array_split(members, len(members) // 1000)])
    for half in np.array_split(members[np.argsort(along)], 2):
        yield from _neighbourhoods(details, half, random)
