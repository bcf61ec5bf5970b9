"""Where a data folder keeps its images and tables, and which data folder an image belongs to."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gaze_core.data.description import FILE, Description, example
from gaze_core.data.names import ImageIndex, list_images
from gaze_core.data.regions import EDGES
from gaze_core.data.tables import find_table, read_table
from gaze_core.errors import GazeError

NOT_IMAGES = frozenset({"masks", "mask", "segmentations", "annotations", "ground truth", "ground_truth", "gt"})
_DESCRIPTION = re.compile(r"dataset\.ya?ml(\.txt)?")
_OF_AN_OUTPUT = ("report.html", "config.json")


class DataFolder:
    """Its images are under the folder that dataset.yaml names, or under images/, or else anywhere in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = {entry.name.casefold(): entry for entry in sorted(path.iterdir())}
        self._described = next((path for name, path in self._entries.items() if _DESCRIPTION.fullmatch(name)), None)

    @classmethod
    def around(cls, directory: Path) -> "tuple[DataFolder, Path] | None":
        """The data folder that holds the images in `directory`, however that was written, and its path in there."""
        real = directory.resolve()  # The shell's PWD keeps the links by which the user came here.
        typed = (Path(os.path.normpath(here / directory)) for here in (Path(os.environ.get("PWD", "/")), Path.cwd()))
        for start in dict.fromkeys(path for path in (*typed, real) if path.is_absolute() and path.resolve() == real):
            for level, path in enumerate((start, *start.parents)):
                if os.access(path, os.R_OK) and (folder := cls(path))._holds(start, level):
                    return folder, start
        return None

    @property
    def is_marked(self) -> bool:
        """Whether it has any of our files, as a folder of loose images has not."""
        return bool(self._described or any(map(self.table, ("regions", "labels", "fixations"))))

    @cached_property
    def description(self) -> Description:
        return Description.read(self._described) if self._described else Description()

    @cached_property
    def images(self) -> Path:
        if named := self.description.images:
            if not (self.path / named).is_dir():
                raise GazeError(f"{self.path} has no folder {named}. Correct {example('images', named)} in {FILE}.")
            return Path(os.path.normpath((self.path / named).absolute()))
        usual = self._entries.get("images")
        return (usual if usual and usual.is_dir() else self.path).absolute()

    @cached_property
    def files(self) -> tuple[list[Path], list[Path]]:
        """Its images, and the other files among them."""
        if self.images != self.path.absolute():
            return list_images(self.images)
        folders = (entry.absolute() for entry in self._entries.values() if entry.is_dir())
        images, others = list_images(
            self.images, {one for one in folders if one.name.casefold() in NOT_IMAGES or _is_output(one)}
        )
        return images, [path for path in others if path.parent != self.images]

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.images, self.files[0])

    @property
    def is_synthetic(self) -> bool:
        return "synthetic.json" in self._entries

    def table(self, name: str) -> Path | None:
        return find_table(self.path, name)

    def _holds(self, directory: Path, level: int) -> bool:
        """Labels far above some images say nothing about them, unless they are under its images/. Regions do."""
        if self._described or ("images" in self._entries and self.images != self.path):
            return directory.is_relative_to(self.images) and self.is_marked
        return self.is_marked if level == 0 else self._has_regions()

    def _has_regions(self) -> bool:
        with suppress(GazeError):
            return (path := self.table("regions")) is not None and len(read_table(path, EDGES)) > 0
        return False


def _is_output(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _OF_AN_OUTPUT)
