"""The images that an IMAGE_OR_FOLDER argument names."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.folder import images_folder
from gaze_core.data.names import ImageIndex, list_images
from gaze_core.data.reading_tables import read_readings
from gaze_core.data.region_table import read_regions
from gaze_core.data.tables import find_table
from gaze_core.errors import GazeError, Problems

Paths = str | Path | Iterable[str | Path]


def flatten_paths(paths: Iterable[Paths]) -> list[Path]:
    """Every path in a mix of paths and lists of them. One that does not exist is refused."""
    flat = [Path(one).expanduser() for some in paths for one in ([some] if isinstance(some, str | Path) else some)]
    if not flat:
        raise GazeError("No image was named. Name image files, or folders that hold some.")
    if absent := [path for path in flat if not path.exists()]:
        raise GazeError(f"There is no file or folder {absent[0]}. Check the path.")
    return flat


def find_images(path: Path, classes: tuple[str, ...], with_gaze: bool = False) -> Cohort:
    """A file, or the images below a folder, each with the label -1. No image is opened.

    In a data folder, an image's id is its path under images/, and the regions and (if asked for) the gaze are read.
    """
    images = images_folder(path) if path.is_dir() else None
    if images is None or not any(find_table(path, name) for name in ("labels", "fixations", "regions")):
        files = list_images(path) if path.is_dir() else [path]
        cohort = Cohort(tuple(Case(str(file), file, -1, str(file)) for file in files), classes)
    else:
        index, problems = ImageIndex(images), Problems()
        regions = read_regions(table, problems) if (table := find_table(path, "regions")) else ()
        readings = read_readings(path, index, classes, problems) if with_gaze else {}
        problems.raise_if_any(path)
        cases = (Case(name, file, -1, name, tuple(readings.get(name, ()))) for name, file in index.paths.items())
        cohort = replace(Cohort(tuple(cases), classes, regions), synthetic=(path / "synthetic.json").exists())
    if not len(cohort):
        raise GazeError(f"{path} holds no images. PNG, JPEG, TIFF, PDF and DICOM files are read.")
    return cohort
