"""From what `--data` names to a folder."""

import re
from pathlib import Path

from gaze_core.errors import GazeError


def locate(data: str | Path) -> Path:
    """The folder that `data` names: a local one, or a Hub data set unpacked into the cache."""
    folder = Path(data).expanduser()
    if folder.is_dir():
        return folder
    if isinstance(data, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", data) and not Path(folder.parts[0]).exists():
        from gaze_core.hub.data import fetch_folder

        return fetch_folder(data)
    raise GazeError(f"There is no folder {data}. Name a folder that holds images/ and labels.csv.")
