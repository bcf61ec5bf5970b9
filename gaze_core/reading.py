"""The cases in whatever a command's `data` is."""

from collections.abc import Sequence
from pathlib import Path

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.folder import read_folder
from gaze_core.locating import locate


def read_data(data: object, sizes: Sequence[Size] = (), training: bool = True) -> Cohort:
    """`read_folder` for a folder, a data set's id on the Hub, or a `Dataset`."""
    if isinstance(data, str | Path):
        return read_folder(locate(data), sizes, training)
    from gaze_core.dataset_cases import tables_of

    return tables_of(data).checked("The data set", sizes, training)
