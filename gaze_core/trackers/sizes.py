"""What a table of any layout says about its screen and its images, in columns or in the lines above its header."""

import re

import pandas as pd

from gaze_core.data.tables import header_key
from gaze_core.trackers.export import Export, lenient_numbers
from gaze_core.trackers.gaze import ORIGINAL, OWN, SCREEN

_SCREEN = "(?:(?:screen|display|monitor)(?:res(?:olution)?|size)?|(?:recording)?resolution|win(?:dow)?size)"
_IMAGE = "(?:orig(?:inal)?)?(?:image|img|picture|stim(?:ulus)?|media)(?:size)?"
_SHOWN = "(?:presented)?(?:image|img|picture|stim(?:ulus)?|media)"
_UNIT = "(?:(?:[ad]+cs)?px|pix|pixels?)?"
_WIDTH, _HEIGHT = "(?:width|w|(?<=res)x|(?<=size)x|(?<=tion)x)", "(?:height|h|(?<=res)y|(?<=size)y|(?<=tion)y)"
_COLUMNS = {
    "screen": _SCREEN,
    "screen_width": _SCREEN + _WIDTH,
    "screen_height": _SCREEN + _HEIGHT,
    "original": _IMAGE + "(?<=size)",
    "original_width": _IMAGE + _WIDTH,
    "original_height": _IMAGE + _HEIGHT,
    # A column such as image_x is as likely a position of the gaze, or the image's centre.
    "left": f"{_SHOWN}left|(?:presented)?mediapos(?:ition)?x",
    "top": f"{_SHOWN}top|(?:presented)?mediapos(?:ition)?y",
}
_SMALLEST_SCREEN, _SMALLEST_IMAGE = 200, 16
"""In pixels. A lower number is in centimetres, degrees or fractions."""


def sides(cells: pd.Series) -> pd.DataFrame:
    """Width and height from cells such as `1920 x 1080` and `[1920, 1080]`, and NaN from any other."""
    codes, texts = pd.factorize(cells)
    found = pd.Series(texts, dtype="str").str.extract(r"^\W*(\d+)(?:\.0*)?[\s,xX×*]+(\d+)(?:\.0*)?\W*(?:px|pixels)?$")
    return found.astype(float).iloc[codes].set_axis(cells.index)


def with_sizes(export: Export, rows: pd.DataFrame, on_image: bool = False) -> pd.DataFrame:
    """`rows` of `export.table` with the sizes that `Gaze` takes. With `on_image`, x and y are the image's pixels."""
    columns = {role: name for role in _COLUMNS if (name := _first(role, export.other_columns()))}
    facts = {role: export.facts[key] for role in _COLUMNS if (key := _first(role, list(export.facts)))}
    if not columns and not facts:
        return rows
    cells = export.cells(list(columns.values()), rows.index)
    texts = pd.DataFrame(facts | {role: cells[name] for role, name in columns.items()}, rows.index, dtype="str")
    whole = {role: texts[role].str.replace(r"^([1-9])\D(\d{3})$", r"\1\2", regex=True) for role in texts}  # 1,280
    found = pd.DataFrame({role: lenient_numbers(cells) for role, cells in whole.items()}).reindex(
        columns=list(_COLUMNS)
    )
    for pair, role, smallest in ((SCREEN, "screen", _SMALLEST_SCREEN), (ORIGINAL, "original", _SMALLEST_IMAGE)):
        if role in texts:
            found[pair] = found[pair].fillna(sides(texts[role]).set_axis(pair, axis=1))
        found[pair] = found[pair].where(found[pair].ge(smallest).all(axis=1), axis=0)
    size = found[ORIGINAL].to_numpy()
    rows = rows.join(found[SCREEN])
    if found[["left", "top"]].notna().any(axis=None) and found[ORIGINAL].notna().any(axis=None):
        # Beside a position on the screen, the size is the one at which the image was shown.
        rows = rows.assign(left=found["left"], top=found["top"], width=size[:, 0], height=size[:, 1])
    else:
        rows[ORIGINAL] = size
    if on_image:
        rows[OWN] = size
    return rows


def _first(role: str, names: list[str]) -> str:
    return next((name for name in names if re.fullmatch(f"(?:{_COLUMNS[role]}){_UNIT}", header_key(name))), "")
