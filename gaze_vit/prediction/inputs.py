"""The images that a prediction's arguments name: files, folders, data folders, and images in memory."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from gaze_core.data.arrays import images_in, loaded
from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.folder import unlabelled_cases
from gaze_core.data.folder_files import DataFolder
from gaze_core.data.greys import kind_of, with_shared_greys
from gaze_core.data.model_views import ModelViews
from gaze_core.data.names import list_images, readable
from gaze_core.data.pixels import WINDOWED
from gaze_core.errors import GazeError

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Named:
    """The named images of one data folder, data set or argument, as the model sees them and with the label -1.

    `places` says where each stands among all that were named, and `names` what a table of them calls it.
    """

    cohort: Cohort
    folder: DataFolder | None
    places: list[int]
    names: list[str]

    @property
    def where(self) -> str | Path:
        """What a message calls them."""
        return self.names[0] if self.folder is None else self.folder.path


@dataclass(eq=False)
class _Group:
    folder: DataFolder | None = None
    cohort: Cohort | None = None
    wanted: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By an image's id, its place and name."""
    paths: dict[str, Path] = field(default_factory=dict)


def flattened(inputs: Iterable[Any]) -> list[Any]:
    """Every path, image and data set in a mix of those, arrays and lists. A path that does not exist is refused."""
    flat = list(_each(inputs))
    if not flat:
        raise GazeError("No image was named. Name image files, or folders that hold some.")
    if absent := [path for path in flat if isinstance(path, Path) and not path.exists()]:
        raise GazeError(f"There is no file or folder {absent[0]}. Check the path.")
    return flat


def _each(inputs: Iterable[Any]) -> Iterator[Any]:
    for one in inputs:
        if isinstance(one, str | Path):
            yield Path(one).expanduser()
        elif isinstance(one, Image.Image):
            yield loaded(one)
        elif "datasets" in sys.modules and isinstance(one, sys.modules["datasets"].Dataset):
            yield one
        elif hasattr(one, "dtype") and not hasattr(one, "iloc") and getattr(one.dtype, "kind", "") not in ("U", "O"):
            yield from images_in(one)
        elif isinstance(one, Iterable) and not isinstance(one, bytes | dict):
            yield from _each(one)
        else:
            raise GazeError(f"A {type(one).__name__} is no image. Give paths, PIL images, arrays or one Dataset.")


def find_images(inputs: Sequence[Any], views: ModelViews, classes: tuple[str, ...], with_gaze: bool) -> list[Named]:
    """Each of the `flattened` inputs' images once. One in a data folder has that folder's regions and gaze."""
    groups: dict[object, _Group] = {}
    around, place, loose = cache(DataFolder.around), 0, list[Case]()
    for given in inputs:
        if isinstance(given, Path):
            found: Iterable[tuple[_Group, str, str]] = _of_path(given, len(inputs) == 1, around, groups)
        elif isinstance(given, Image.Image):
            loose.append(Case(name := str(len(loose)), Path(name), -1, name, content=given))
            found = [(groups.setdefault("memory", _Group()), name, name)]
        else:
            from gaze_core.dataset_cases import images_of

            group = groups[place] = _Group(cohort=replace(cohort := images_of(given), classes=classes))
            found = [(group, case.image_id, case.image_id) for case in cohort.cases]
        for group, image_id, name in found:
            group.wanted.setdefault(image_id, (place := place + 1, name))
    if loose:
        groups["memory"].cohort = Cohort(tuple(loose), classes)
    return [_named(group, views, classes, with_gaze) for group in groups.values() if group.wanted]


def _of_path(
    path: Path, is_alone: bool, around: Any, groups: dict[object, _Group]
) -> Iterator[tuple[_Group, str, str]]:
    is_data_folder = path.is_dir() and (own := DataFolder(path)).is_marked
    files, others = (own.files if is_data_folder else list_images(path)) if path.is_dir() else ([path], [])
    if others:
        log.warning(
            "Files in %s that are no images, and were passed over: %d, such as %s.", path, len(others), others[0].name
        )
    if not files:
        raise GazeError(f"{path} holds no images. PNG, JPEG, TIFF, PDF and DICOM files are read.")
    for file in files:
        real = file.resolve() if not (is_data_folder or around(file.parent)) and file.is_symlink() else file
        if owner := around(real.parent) or (is_data_folder and (own, file.parent)):
            folder, directory = owner
            file_there = directory / real.name
            group, image_id = (
                groups.setdefault(folder.path.resolve(), _Group(folder)),
                readable(file_there.relative_to(folder.images).as_posix()),
            )
        else:
            group, image_id = groups.setdefault("files", _Group()), readable(file)
        group.paths[image_id] = file
        yield group, image_id, image_id if owner and is_data_folder and is_alone else readable(file)


def _named(group: _Group, views: ModelViews, classes: tuple[str, ...], with_gaze: bool) -> Named:
    folder, paths = group.folder, group.paths
    if folder:
        cohort = unlabelled_cases(folder, paths, classes, views.tells_layouts, with_gaze)
        if not views.has_scales and any(kind_of(case) not in ("", WINDOWED) for case in cohort.cases):
            everyone = unlabelled_cases(folder, paths | folder.index.paths, classes, True, False)
            scaled = zip(cohort.cases, with_shared_greys(everyone.cases), strict=False)
            cohort = replace(cohort, cases=tuple(replace(case, view=other.view) for case, other in scaled))
    else:
        cohort = group.cohort or Cohort(tuple(Case(name, path, -1, name) for name, path in paths.items()), classes)
    cohort = views.apply(views.split(cohort))
    places, names = [], []
    for case in cohort.cases:
        whole = case.image_id if case.image_id in group.wanted else case.image_id.rpartition("#")[0]
        places.append(group.wanted[whole][0])
        names.append(group.wanted[whole][1] + case.image_id.removeprefix(whole))
    return Named(cohort, folder, places, names)
