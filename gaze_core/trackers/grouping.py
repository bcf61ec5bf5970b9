"""One row a fixation, from a table that repeats the fixation's `id` for each of its samples."""

import numpy as np
import pandas as pd

from gaze_core.data.tables import is_missing
from gaze_core.trackers.gaze import NO_POSITION, join
from gaze_core.trackers.lost import is_placeholder


def one_row_each(rows: pd.DataFrame, spans: bool = False, centred: bool = False) -> pd.DataFrame:
    """Group by `reader`, `image`, `trial` and `id`, and average the positions that were measured.

    With `spans`, a fixation lasts from its first `start_ms` to its last. `centred` positions may truly be 0, 0.
    """
    reading = join(rows["reader"], rows["image"], rows["trial"])
    between = is_missing(rows["id"]) | rows["id"].str.fullmatch(r"-1(?:[.,]0+)?") | _is_filler(rows["id"], reading)
    key = join(reading, rows["id"])
    xy = rows[["x", "y"]].to_numpy(float, copy=True)
    at_centre = pd.Series((xy == 0).all(axis=1) & centred, rows.index).groupby(key).transform("all").to_numpy(bool)
    xy[is_placeholder(xy) & ~at_centre | np.asarray(rows.get("dropped", "") == NO_POSITION)] = np.nan
    groups = rows.assign(x=xy[:, 0], y=xy[:, 1], dropped="")[~between].groupby(key[~between], sort=False)
    table = groups.first().assign(x=groups["x"].mean(), y=groups["y"].mean(), start_ms=groups["start_ms"].min())
    return table.assign(
        duration_ms=groups["start_ms"].max() - table["start_ms"] if spans else groups["duration_ms"].max()
    )


def _is_filler(ids: pd.Series, reading: pd.Series) -> pd.Series:
    """An id of 0 is the first fixation's, unless it keeps coming back between the others."""
    zero = ids.str.fullmatch(r"0(?:[.,]0+)?")
    if not zero.any():
        return zero
    stays = ids.ne(ids.groupby(reading).shift()).groupby([reading, ids]).transform("sum")
    return zero & (stays[zero].max() > 1 and (stays[~zero & ~is_missing(ids) & ~ids.str.startswith("-")] == 1).all())
