"""The REFLACX data set: a folder a reading, with positions in pixels of the full-size image."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import OFF_IMAGE, Format, Gaze

_SHOWN = {f"{axis}{end}": f"{axis}{end}_shown_from_image" for axis in "xy" for end in ("min", "max")}
_TIMES = {"start": "timestamp_start_fixation", "end": "timestamp_end_fixation"}


def read(export: Export) -> Gaze:
    """The folder's name is the reading's id. The data set does not say who read, so the id stands for the reader."""
    table = export.table(numbers={"x": "x_position", "y": "y_position", **_TIMES, **_SHOWN}, optional=set(_SHOWN))
    x, y = table["x"], table["y"]
    hidden = (x < table["xmin"]) | (x > table["xmax"]) | (y < table["ymin"]) | (y > table["ymax"])
    table["dropped"] = np.where(hidden, OFF_IMAGE, "")
    table["start_ms"], table["duration_ms"] = table["start"] * 1000, (table["end"] - table["start"]) * 1000
    folder = export.path.absolute().parent
    for path in (path for place in (folder, *folder.parents[:2]) for path in sorted(place.glob("metadata_phase*.csv"))):
        metadata = _metadata(path, path.stat().st_mtime_ns)
        if folder.name in metadata.index:
            reading = metadata.loc[folder.name]
            table = table.assign(image=reading["image"], image_width=reading["w"], image_height=reading["h"])
            table["original_width"], table["original_height"] = reading["w"], reading["h"]
    return Gaze(table, "image_px", clock_ms=1000, readers=folder.name, surface=folder.name)


@lru_cache(maxsize=8)
def _metadata(path: Path, modified: int) -> pd.DataFrame:
    rows = (
        Export(path)
        .expect("id", "image")
        .table(
            text={"id": "id", "image": "image"}, numbers={"w": "image_size_x", "h": "image_size_y"}, optional={"w", "h"}
        )
    )
    return rows.drop_duplicates("id").set_index("id")


FORMATS = [Format("REFLACX", ("timestamp_start_fixation", "x_position"), read)]
