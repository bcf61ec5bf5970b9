"""What a vendor's module provides: the formats it recognises, and their gaze in one common shape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from gaze_core.trackers.export import Export

Units = Literal["screen_px", "screen_fraction", "image_px", "image_fraction", "height", "norm"]
NameIn = Callable[[str], str | None]
"""The image that a message puts on the screen: "" if it takes one away, and None if it is about something else."""

VARIABLE = "variable:"
BOX = ["left", "top", "width", "height"]
SCREEN, OWN, ORIGINAL = ([f"{what}_width", f"{what}_height"] for what in ("screen", "image", "original"))
OFF_IMAGE, NO_POSITION, NO_IMAGE = "off the image", "without a position", "while no image was shown"
_TEXT = ["recording", "reader", "image", "trial", "dropped"]
_NUMBERS = ["start_ms", "duration_ms", *BOX, "anchor", *SCREEN, *OWN, *ORIGINAL]


@dataclass
class Gaze:
    """One export's fixations, a row each. Only `x` and `y` are required of `table`.

    Columns:
        x, y: in `units`, from `origin`. A surface counts as a screen.
        start_ms, duration_ms: on the export's own clock.
        recording, reader, image: the names that the export's content gives.
        trial: anything that tells two showings of one image apart.
        variable:NAME: the experiment's variables, one of which may name the image.
        left, top, width, height: the image's box in pixels from the screen's top left, where recorded. A missing
            size is the image's own. With an `anchor` of 0.5, `left` and `top` give the box's centre.
        image_width, image_height: given where x and y count from the image's corner: its size in their units.
        screen_width, screen_height: in pixels, where recorded.
        original_width, original_height: the size of the file that was shown, where recorded.
        dropped: why the row must not be imported, if the vendor marks it so.
        aside: true where the export says that no image was up, so that dropping the row loses nothing.
        onset: for a row before the message that names its image: whether the image seems to have come with that
            `message`, or with the `trial`.
    """

    table: pd.DataFrame
    units: Units | None
    """None if the export does not say, so that --units must."""
    origin: str = "top-left"
    samples: bool = False
    """The rows are raw samples at `start_ms`, in which fixations are still to be detected."""
    events: Callable[[], pd.DataFrame | None] | None = None
    """Reads marks that may name images: `start_ms`, variables, and optional `end_ms` and `recording`."""
    messages: Callable[[NameIn], pd.DataFrame | None] | None = None
    """Finds each row's `image`, `trial`, `aside` and `onset` in free text, if nothing else names the images."""
    whole_names: Mapping[str, str] = field(default_factory=dict)
    """What names that the export cuts short stand for."""
    no_box: str = ""
    """Why an image has no box though it should, and the cure."""
    unseen: int = 0
    """How many lost samples the table leaves out."""
    readers: pd.Series | str = ""
    """Readers that a neighbouring file or the file's name suggests."""
    surface: str = ""
    """The surface's name, which is used if it is an image's."""
    reference: bool = False
    """The screen is a copy of the image itself if the two have the same size."""
    clock_ms: float = 1.0
    """The length of one unit of the times as the export writes them."""
    clock_fault: str = ""
    """Why the times cannot be used, and the cure."""

    def __post_init__(self) -> None:
        length = len(self.table)
        blank = pd.array([""] * length, dtype="str")
        defaults = dict.fromkeys(_TEXT, blank) | dict.fromkeys(_NUMBERS, np.full(length, np.nan))
        own = {
            name: (cells.astype("str").fillna("") if name in _TEXT else cells).array
            for name, cells in self.table.items()
        }
        self.table = pd.DataFrame(defaults | own)


@dataclass(frozen=True)
class Format:
    """One kind of file. A vendor's module lists its kinds in `FORMATS`, and the first that matches is taken."""

    name: str
    header: tuple[str, ...]
    """Columns that identify it, spelled as `Export.column` takes them."""
    read: Callable[[Export], Gaze] | str
    """The reader, or why such a file cannot be used and what to export instead."""
    test: Callable[[Export], bool] = lambda export: True
    twins: str = ""
    """Files of one folder hold the same recording if their names differ only in this regular expression."""
    rank: int = 0
    """Among twins, the lowest is read."""


def join(*columns: pd.Series) -> pd.Series:
    """One key from several text columns."""
    return columns[0].str.cat(list(columns[1:]), sep="\x1f")


def runs(values: pd.Series) -> pd.Series:
    """Number the stretches of equal neighbours, as text."""
    return values.ne(values.shift()).cumsum().astype(str)


def one_eye(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Keep one `eye` in each group: the left, unless the right has more than twice as many positions."""
    table = table.astype({"eye": "str"})
    right = table["eye"].str.upper().str.startswith("R")
    left = table["eye"].str.upper().str.startswith("L")
    seen = (
        table["x"].notna()
        & (table["x"].ne(0) | table["y"].ne(0))
        & table.get("dropped", pd.Series("", table.index)).ne(NO_POSITION)
    )
    groups = [table[name] for name in by]
    sides = pd.DataFrame({"lead": (right.astype(int) - 2 * left) * seen, "left": left}).groupby(groups).transform("sum")
    prefer_right = (sides["lead"] > 0) | (sides["left"] == 0)
    return table[~(left & prefer_right) & ~(right & ~prefer_right)]
