"""One scale of grey for the deep images of one device, so that a dark image stays darker than a bright one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median_high, median_low

from gaze_core.data.cache import ranges_of
from gaze_core.data.cohort import Case
from gaze_core.data.images import pixel_kind
from gaze_core.data.labels import label_key
from gaze_core.data.pixels import WINDOWED, Greys
from gaze_core.errors import GazeError
from gaze_core.work import attempt, on_all_cores

_MANY = 10


def kind_of(case: Case) -> str:
    """The `pixel_kind`. An image that cannot be read is reported where it is decoded."""
    kind = attempt(pixel_kind, case.source, case.view.page)
    return "" if isinstance(kind, GazeError) else kind


def with_shared_greys(cases: Sequence[Case]) -> tuple[Case, ...]:
    """Deep images of one layout and kind get the scale that holds them all. A few hot pixels do not count."""
    devices: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, case in enumerate(cases):
        if case.view.greys is None and (kind := kind_of(case)) not in ("", WINDOWED):
            devices[label_key(case.layout), kind].append(position)
    found = list(cases)
    for positions in devices.values():
        bits = cases[positions[0]].view.bits
        greys = (0.0, 2.0**bits - 1) if bits else _shared([cases[position] for position in positions])
        for position in positions:
            found[position] = replace(cases[position], view=replace(cases[position].view, greys=greys))
    return tuple(found)


def holds_shares(case: Case) -> bool:
    return _shared([case]) == (0, 1)


def require_on_scale(cases_by_scale: Mapping[Greys, Sequence[Case]]) -> None:
    """Refuse images that a model's scale would show all white or all black."""
    for (black, white), cases in cases_by_scale.items():
        own = _shared(cases) or (black, white)
        ratio = (max(own[1], white) - min(own[0], black)) / max(white - black, 1e-12)
        if ratio > 3 or (len(cases) >= _MANY and 15 * (own[1] - own[0]) < white - black):
            raise GazeError(
                f"The model learned values from {black:g} to {white:g}, but those of {cases[0].path} and its like run "
                f"from {own[0]:g} to {own[1]:g}. Say how many bits their device uses in their folder's dataset.yaml, "
                f"such as `bits: {max(1, int(own[1]).bit_length())}`."
            )


def _shared(cases: Sequence[Case]) -> Greys | None:
    found = on_all_cores(lambda case: attempt(ranges_of, case), cases, "Measuring deep images")
    ranges = [one for one in found if not isinstance(one, GazeError)]
    if not ranges:
        return None
    black = min(median_low(whole[0] for whole, _ in ranges), *(bulk[0] for _, bulk in ranges))
    return black, max(median_high(whole[1] for whole, _ in ranges), *(bulk[1] for _, bulk in ranges))
