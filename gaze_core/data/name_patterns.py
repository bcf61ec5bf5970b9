"""The `pattern` of dataset.yaml: what an image's path says about it."""

import re

import pandas as pd

from gaze_core.data.description import FILE, example
from gaze_core.data.names import EYES, SPLITS
from gaze_core.data.tables import place
from gaze_core.errors import GazeError, Problems

_CHOICES = {"eye": EYES, "split": SPLITS}
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*?"}
_MAX_GAPS = 8


def with_pattern(table: pd.DataFrame, pattern: str, problems: Problems) -> pd.DataFrame:
    """The table with a column for each field. The pattern fits the end of a path, and may leave its suffix off."""
    found = table["image"].dropna().str.extract(_expression(pattern), flags=re.IGNORECASE)
    for row in found.index[found.isna().all(axis=1)]:
        message = f"{place(table, row)}: {table.at[row, 'image']} does not fit {example('pattern', pattern)}."
        problems.add(f"{message} Rename the image, or correct {FILE}.", "names that do not fit the pattern")
    return table.assign(**found.reindex(table.index).fillna(""))


def _expression(pattern: str) -> str:
    """A field takes as little as it can: a short patient id joins more images, which is the safe mistake."""
    parts = re.split(r"(\{[^\W\d]\w*\}|\*\*/?|\*)", pattern.replace("\\", "/"))
    names = [part[1:-1].casefold() for part in parts[1::2] if part not in _WILDCARDS]
    if not names or len(set(names)) < len(names) or "image" in names or len(parts) > 2 * _MAX_GAPS + 1:
        raise GazeError(f"{FILE}: the pattern needs 1 to {_MAX_GAPS} different fields, as in {example('pattern')}.")

    def translated(number: int, part: str) -> str:
        if number % 2 == 0 or part in _WILDCARDS:
            return _WILDCARDS[part] if number % 2 else re.escape(part)
        name = part[1:-1].casefold()
        return f"(?P<{name}>{'|'.join(sorted(_CHOICES.get(name, ['[^/]+?']), key=len, reverse=True))})"

    return f"(?:^|/){''.join(translated(*pair) for pair in enumerate(parts))}(?:\\.[a-z]\\w{{1,4}})?$"
