"""report.html: every image beside its map and its readers' gaze, under the tables over all of them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gaze_core.data.guidance import has_overlay
from gaze_core.work import on_all_cores
from gaze_vit.explanation import drawing
from gaze_vit.explanation.catalogue import HELD_OUT, MAPS, PART_TITLES
from gaze_vit.explanation.faithfulness import RANDOM, SHARES
from gaze_vit.explanation.gaze_agreement import FLOOR, REFERENCE
from gaze_vit.explanation.results import WRONG, Explanation, Explanations
from gaze_vit.pages import figure_uri, image_uri, write_page
from gaze_vit.pages.pictures import exact_uri

MAX_CARDS = 500
UNSURE_BELOW = 0.8
DISAGREEING_BELOW = 0.2
_PICTURES_BYTES = 16_000_000
_MAX_PICTURE_BYTES = 200_000
_TITLES = {name: about.title for name, about in MAPS.items()} | {
    RANDOM: "Random map",
    FLOOR: "Mean heatmap (floor)",
    REFERENCE: "The other readers (reference)",
}


def write_report(found: Explanations, path: Path) -> Path:
    """Write the page. Past `MAX_CARDS` images it shows the errors and then the least sure; its tables cover all."""
    first, layout = found[0], found[0].layout
    shown = sorted(found, key=lambda one: (one.result != WRONG, one.confidence))[:MAX_CARDS]
    shown.sort(key=lambda one: one.case.image_id)
    max_bytes = min(_MAX_PICTURE_BYTES, _PICTURES_BYTES // len(shown))
    shares = found.region_shares
    return write_page(
        path,
        Path(__file__).with_name("report.html"),
        title="What the model used",
        holds_images=True,
        holds_ids=True,
        synthetic=found.synthetic,
        found=found,
        cards=list(on_all_cores(lambda one: _card(one, max_bytes), shown, "Drawing")),
        chosen=first.map_name,
        maps={name: MAPS[name] for name in layout.maps},
        titles=_TITLES,
        parts={part: title for part, title in PART_TITLES.items() if any(one.part == part for one in shown)},
        layout=layout,
        visits=None if layout.scanpath is None else drawing.first_visits(layout.scanpath),
        sees_gaze=has_overlay(layout.config),
        positive=getattr(layout.config, "positive_label", None),
        faithfulness=_rows(None if found.faithfulness is None else found.faithfulness.reset_index()),
        steps=SHARES,
        agreement=_rows(found.agreement),
        shares=_rows(shares),
        hidden=list(dict.fromkeys(region.name for one in shown for region in one.regions if region.hide)),
        regions_held_out=found.region_images[0].part in HELD_OUT,
        figures={name: figure_uri(figure) for name, figure in found.figures().items()},
        colours=exact_uri(drawing.heat_picture(np.linspace(0, 1, 32)[None])),
        opacity=drawing.OPACITY,
        unsure_below=UNSURE_BELOW,
        disagreeing_below=DISAGREEING_BELOW,
    )


def _card(one: Explanation, max_bytes: int) -> dict[str, Any]:
    picture, layout = one.picture(), one.layout
    card = {
        "one": one,
        "size": picture.size,
        "picture": image_uri(picture, max_bytes=max_bytes),
        "maps": {name: exact_uri(drawing.heat_picture(values, layout.visible)) for name, values in one.maps.items()},
        "agreement": {name: None if math.isnan(value) else round(value, 4) for name, value in one.gaze_cc.items()},
        "readers": len({reading.reader for reading in one.case.viewings}),
    }
    if len(one.case.xy):
        card["gaze"] = exact_uri(drawing.heat_picture(drawing.gaze_density(one.case.xy, picture.size)))
    if layout.scanpath is not None:
        card["strip"] = image_uri(drawing.patch_strip(picture, layout.scanpath, layout.grid), max_bytes=max_bytes // 4)
        card["strip_maps"] = {name: exact_uri(drawing.strip_bars(values)) for name, values in one.patch_maps.items()}
    return card


def _rows(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    return [] if table is None else table.to_dict("records")
