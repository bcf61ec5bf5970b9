"""How a map and the readers' gaze divide among the named panels of a report."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gaze_core.data.regions import EDGES, Region

ELSEWHERE = "(elsewhere)"
MIN_SHARE = 0.05
"""A region with less of the map than this is not said to be used."""


def coverage(regions: Sequence[Region], grid: tuple[int, int]) -> np.ndarray:
    """(regions + 1, rows, columns): the share of each cell's area inside each region and, last, inside none."""
    boxes = _boxes(regions)
    # Cut along every edge of a cell or a region: each piece then lies wholly inside or outside each of them.
    ys, xs = (np.union1d(np.linspace(0, 1, n + 1), boxes[:, axis::2]) for n, axis in zip(grid, (1, 0), strict=True))
    y, x = (ys[1:] + ys[:-1]) / 2, (xs[1:] + xs[:-1]) / 2
    inside = _membership(boxes, np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)).reshape(-1, len(y), len(x))
    to_rows, to_columns = (
        ((middles * n).astype(int) == np.arange(n)[:, None]) * np.diff(edges) * n
        for middles, edges, n in ((y, ys, grid[0]), (x, xs, grid[1]))
    )
    return (to_rows @ inside @ to_columns.T).round(9)


def gaze_shares(regions: Sequence[Region], xy: np.ndarray) -> np.ndarray:
    """The share of (n, 2) fixations in each region and, last, in none. NaN without fixations."""
    return _membership(_boxes(regions), xy).mean(1) if len(xy) else np.full(len(regions) + 1, np.nan)


def region_shares(
    regions: Sequence[Region], maps: np.ndarray, fixations: Sequence[np.ndarray], groups: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Mean shares for each of `groups`, masks over the (n, rows, columns) `maps`: a row for each group and region."""
    cover = coverage(regions, maps.shape[1:])
    model = np.einsum("nij,rij->nr", maps, cover)
    model[~maps.any((1, 2))] = np.nan
    gaze = np.array([gaze_shares(regions, xy) for xy in fixations])
    names = {"region": [*(region.name for region in regions), ELSEWHERE], "area": cover.mean((1, 2))}
    return pd.concat(
        pd.DataFrame(
            {
                "group": group,
                **names,
                "model": pd.DataFrame(model[mask]).mean(),
                "gaze": pd.DataFrame(gaze[mask]).mean(),
                "images": mask.sum(),
                "images_with_gaze": np.isfinite(gaze[mask, 0]).sum(),
            }
        )
        for group, mask in groups.items()
        if mask.any()
    ).reset_index(drop=True)


def used_and_skipped(shares: pd.DataFrame, regions: Sequence[Region]) -> list[str]:
    """The regions of one group that hold more of the map than of the area, and at least twice their share of gaze.

    Hidden ones are left out: a ViT often parks attention on blank patches, which can tell it nothing.
    """
    shares = shares[~shares["region"].isin([region.name for region in regions if region.hide])]
    used = (shares["model"] >= MIN_SHARE) & (shares["model"] > shares["area"])
    return list(shares.loc[used & (2 * shares["gaze"] <= shares["model"]), "region"])


def never_reached(regions: Sequence[Region], visible: np.ndarray) -> list[str]:
    """The regions that no `visible` cell touches. Hidden ones are left out, since no model can read them."""
    touched = (coverage(regions, visible.shape)[:-1] * visible).any((1, 2))
    return [region.name for region, seen in zip(regions, touched, strict=True) if not (seen or region.hide)]


def _boxes(regions: Sequence[Region]) -> np.ndarray:
    return np.array([[getattr(region, edge) for edge in EDGES] for region in regions], dtype=float)


def _membership(boxes: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """(regions + 1, n). A point on a shared edge is in the later region alone, as it is in a heatmap's later cell."""
    points = np.minimum(xy, np.nextafter(1, 0))
    inside = ((boxes[:, None, :2] <= points) & (points < boxes[:, None, 2:])).all(-1)
    return np.vstack([inside, ~inside.any(0)])
