"""regions.csv: a row a panel of the report."""

import math
from pathlib import Path

from gaze_core.data.label_table import standard_spelling
from gaze_core.data.regions import EDGES, Region
from gaze_core.data.tables import place, read_table, to_numbers
from gaze_core.errors import Problems

_HIDE = {"yes": ("yes", "y", "true", "1", "x", "hide", "hidden"), "no": ("no", "n", "false", "0", "show")}


def read_regions(path: Path, problems: Problems) -> tuple[Region, ...]:
    """The regions whose rows are sound. The others go to `problems`."""
    table = read_table(path, ["name", *EDGES], ["hide", "hidden"])
    column = next((name for name in ("hide", "hidden") if name in table), None)
    hide = standard_spelling(table, column, _HIDE, problems) if column else {}
    regions = []
    for row, left, top, right, bottom in to_numbers(table, EDGES, problems).itertuples():
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            name = table.at[row, "name"] or f"row {row}"
            regions.append(Region(name, left, top, right, bottom, hide.get(row) == "yes"))
        elif math.isnan(left + top + right + bottom):
            problems.add(f"{place(table, row)}: a region needs a number for each of its four edges.", "bad regions")
        else:
            problems.add(
                f"{place(table, row)}: the edges must run from 0 to 1, with left before right and top before bottom. "
                "Divide pixels by the image's width and height.",
                "bad regions",
            )
    return tuple(regions)
