"""How a model saw its training images, as its config keeps that, so that it sees every later image alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gaze_core.data.cohort import Case, Cohort, layout_column
from gaze_core.data.greys import holds_shares, kind_of, require_on_scale, with_shared_greys
from gaze_core.data.halves import halved, in_halves
from gaze_core.data.labels import label_key
from gaze_core.data.names import eye_in_name
from gaze_core.data.pixels import WINDOWED, Greys
from gaze_core.data.regions import Region, hidden_boxes, hidden_by
from gaze_core.errors import GazeError
from gaze_core.work import attempt

_SIZES_KEPT, _SAME_SHAPE = 20, 0.02


@dataclass(frozen=True)
class Layout:
    """Training images that were treated alike. `greys` goes by `pixel_kind`, and `sizes` are (width, height)."""

    layout: str = ""
    eye: str = ""
    greys: Mapping[str, Sequence[float]] = field(default_factory=dict)
    sizes: Sequence[Sequence[int]] = ()

    def greys_for(self, kind: str, case: Case) -> Greys | None:
        """The same values in another container get the same scale. Floats from 0 to 1 are shares of any."""
        if not self.greys or kind in ("", WINDOWED) or (kind not in self.greys and holds_shares(case)):
            return None
        black, white = self.greys.get(kind) or next(iter(self.greys.values()))
        return black, white

    def distance(self, size: tuple[float, float]) -> float:
        """How far an image's shape is from these: 0 at the very size, and about the ratio's difference otherwise."""
        gaps = (
            abs(math.log(size[0] / size[1] * height / width)) + 1e-6 * (size != (width, height))
            for width, height in self.sizes
        )
        return min(gaps, default=0)


@dataclass(frozen=True)
class ModelViews:
    """A config's `hidden_regions` and `views`. One with the former alone was written by release 0.2.0."""

    regions: tuple[Region, ...] = ()
    page: int | None = None
    halves: Mapping[str, str] = field(default_factory=dict)
    layouts: Sequence[Layout] = ()
    as_of_0_2: bool = False

    @classmethod
    def of(cls, config: object) -> "ModelViews":
        if (views := getattr(config, "views", None)) is None:
            return cls(hidden_by(config), as_of_0_2=hasattr(config, "hidden_regions"))
        layouts = [Layout(**entry) for entry in views.get("layouts", ())]
        return cls(hidden_by(config), views.get("page"), views.get("halves", {}), layouts)

    @property
    def tells_layouts(self) -> bool:
        """Whether it matters of which layout or eye an image is."""
        return any(one.layout or one.eye for one in self.layouts)

    @property
    def has_scales(self) -> bool:
        return self.as_of_0_2 or any(one.greys for one in self.layouts)

    def split(self, cohort: Cohort) -> Cohort:
        """Where the model learned halves of reports, each whole report as its two eyes."""
        cases: list[Case] = []
        for case in cohort.cases:
            halves = self.halves if self._is_whole(case) else {}
            cases += [halved(case, eye, half) for eye, half in halves.items()] or [case]
        if len(cases) == len(cohort):
            return cohort
        return replace(cohort, cases=tuple(cases), regions=in_halves(cohort.regions, self.halves))

    def apply(self, cohort: Cohort) -> Cohort:
        """The cases as the model sees them. One whose picture may change with that loses its digest."""
        cohort = replace(cohort, regions=tuple(dict.fromkeys([*cohort.regions, *self.regions])))
        cases, rescaled = [], defaultdict[Greys, list[Case]](list)
        for given in cohort.cases:
            case = replace(given, view=replace(given.view, page=given.view.page or self.page))
            case, learned = self._recognised(case)
            view = replace(case.view, hidden=hidden_boxes(cohort.regions, case.layout, case.eye))
            kind = kind_of(case) if self.as_of_0_2 or learned.greys else ""
            if self.as_of_0_2 and kind:
                view = replace(view, bits=None, greys=None, as_of_0_2=True)
            elif not view.bits and (greys := learned.greys_for(kind, replace(case, view=view))) and greys != view.greys:
                view = replace(view, greys=greys)
                rescaled[greys].append(replace(case, view=view))
            cases.append(case if view == given.view else replace(case, view=view, digest=""))
        require_on_scale(rescaled)
        unscaled = not self.as_of_0_2 and not all(case.digest for case in cases)
        return replace(cohort, cases=with_shared_greys(cases) if unscaled else tuple(cases))

    def _is_whole(self, case: Case) -> bool:
        if not self.halves or case.view.half or not (size := self._size(case)):
            return False
        half = (size[0] / 2, size[1]) if "left" in self.halves.values() else (size[0], size[1] / 2)
        return min(one.distance(half) for one in self.layouts) < min(one.distance(size) for one in self.layouts)

    def _size(self, case: Case) -> tuple[int, int] | None:
        size = attempt(replace(case.view, page=case.view.page or self.page).size, case.source)
        return None if isinstance(size, GazeError) else size

    def _recognised(self, case: Case) -> tuple[Case, Layout]:
        """The case with its layout and eye, from its shape and name where no table says them, and what they mean."""
        if not self.tells_layouts:
            return case, next(iter(self.layouts), Layout())
        possible = list(self.layouts)
        for name, said in (("layout", case.layout), ("eye", case.eye)):
            if not any(getattr(one, name) for one in self.layouts):
                continue
            if not said and name == "eye" and all(one.eye for one in possible):
                said = eye_in_name(case.image_id)
            same = [one for one in possible if label_key(getattr(one, name)) == label_key(said)]
            possible = same if said or same else possible
        if len(possible) > 1 and (size := self._size(case)):
            nearest = min(one.distance(size) for one in possible)
            possible = [one for one in possible if one.distance(size) <= nearest or nearest > _SAME_SHAPE]
            if len({str((hidden_boxes(self.regions, one.layout, one.eye), one.greys)) for one in possible}) > 1:
                raise _unrecognised(case, possible)
        if not possible:
            return case, Layout()
        said_too = {layout_column(case.columns) or "layout": possible[0].layout, "eye": possible[0].eye}
        columns = {**case.columns, **{name: cell for name, cell in said_too.items() if cell}}
        return replace(case, columns=columns), possible[0]


def views_of(training: Cohort, regions: Sequence[Region]) -> dict[str, Any]:
    """A config's `views`, for a model that hides those `regions`."""
    deep = {(case.layout, kind_of(case)): case.view.greys for case in training.cases if case.view.greys}
    by_layout = any(region.layout for region in regions) or len(set(deep.values())) > len({kind for _, kind in deep})
    by_eye = any(region.eye for region in regions)
    halves = {case.eye: case.view.half for case in training.cases if case.view.half}
    members = defaultdict(list)
    for case in training.cases:
        members[label_key(case.layout) * by_layout, case.eye * by_eye].append(case)
    layouts = []
    for (layout, eye), cases in sorted(members.items()):
        greys = {kind: list(one) for (name, kind), one in deep.items() if label_key(name) * by_layout == layout}
        sizes = Counter(case.view.size(case.source) for case in (cases if by_layout or halves else ()))
        kept = [list(size) for size, _ in sizes.most_common(_SIZES_KEPT)]
        layouts.append(_set({"layout": layout, "eye": eye, "greys": greys, "sizes": kept}))
    page = next((case.view.page for case in training.cases), None)
    return _set({"page": page, "halves": halves, "layouts": layouts if any(layouts) else None})


def _set(entries: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if value}


def _unrecognised(case: Case, possible: Sequence[Layout]) -> GazeError:
    column = "layout" if len({one.layout for one in possible}) > 1 else "eye"
    names = ", ".join(dict.fromkeys(getattr(one, column) for one in possible))
    return GazeError(
        f"This model prepares an image by its {column} ({names}), and that of {case.path} cannot be told. Give it "
        f"as a file, beside a labels.csv with the columns image and {column}."
    )
