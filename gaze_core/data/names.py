"""Finding the image that a table or an export names."""

import difflib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from gaze_core.data.images import is_image
from gaze_core.errors import GazeError

EYES = dict.fromkeys(("od", "right", "r", "re", "right eye"), "OD") | dict.fromkeys(
    ("os", "left", "l", "le", "left eye"), "OS"
)
SPLITS = {
    **dict.fromkeys(("train", "training", "trn", "trainval", "development"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev", "tune", "tuning"), "validation"),
    **dict.fromkeys(("test", "testing", "tst", "holdout", "heldout"), "test"),
}
_SHORT_SPLITS = {"tr": "train", "va": "validation", "te": "test"}


def text_key(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def spaced(text: str) -> str:
    """`binaryLabels` as `binary Labels`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)


def readable(path: object) -> str:
    """A path as text. A name that is not UTF-8 on disk is read as Windows wrote it."""
    name = str(path)
    return (
        name
        if name.isascii()
        else re.sub("[\udc80-\udcff]", lambda byte: bytes([ord(byte[0]) - 0xDC00]).decode("cp1252", "replace"), name)
    )


def split_named(text: str) -> str:
    """The part that a cell or a folder's name such as `Training set`, `seg_test` or `trainval` means, or nothing."""
    words = re.findall(r"[^\W\d_]+", spaced(text).casefold())
    if whole := SPLITS.get(re.sub("(?:set|data|images)$", "", "".join(words))) or _SHORT_SPLITS.get(text.casefold()):
        return whole
    parts = {SPLITS[word] for word in words if word in SPLITS} if len(words) <= 3 else set()
    return "train" if parts == {"train", "validation"} else parts.pop() if len(parts) == 1 else ""


def eye_in_name(image_id: str) -> str:
    """OD or OS, if the path names that eye and not the other."""
    path = text_key("/".join(PurePosixPath(image_id).parts[-2:]))
    words = re.findall(r"(?<![a-z])(?:od|os|left|right)(?![a-z])|(?:(?<=\d)|(?<=\d[-_]))[lr]e?(?![a-z])", path)
    named = {EYES[word] for word in words if word in EYES}
    return named.pop() if len(named) == 1 else ""


def list_images(folder: Path, without: Collection[Path] = ()) -> tuple[list[Path], list[Path]]:
    """The images at any depth below `folder`, and the other files, both sorted and without what is hidden."""
    found: dict[bool, list[Path]] = {True: [], False: []}
    for parent, folders, files in os.walk(folder, followlinks=True):
        below = (Path(parent, name) for name in folders if not name.startswith((".", "__MACOSX")))
        folders[:] = [path.name for path in below if path not in without and not _leads_back(path)]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            found[is_image(path)].append(path)
    return sorted(found[True]), sorted(found[False])


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(above) for above in folder.absolute().parents)


class ImageIndex:
    """The images below one folder. An image's id is its path from there, with forward slashes."""

    def __init__(self, folder: Path, files: Iterable[Path] | None = None) -> None:
        self.folder = folder
        files = list_images(folder)[0] if files is None else files
        self.paths = {readable(path.relative_to(folder).as_posix()): path for path in files}
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = defaultdict(list)
        self._numbered: dict[str, list[str]] = defaultdict(list)
        for image_id in self.paths:
            path = PurePosixPath(text_key(image_id))
            if path.stem.isdecimal():
                self._numbered[path.stem.lstrip("0")].append(image_id)
            self._whole[str(path)].append(image_id)
            for parts in {path.parts, path.with_suffix("").parts}:
                for start in range(len(parts)):
                    self._endings["/".join(parts[start:])].append(image_id)
        self._subfolders = {text_key(part) for image_id in self.paths for part in image_id.split("/")[:-1]}

    def matches(self, name: str) -> list[str]:
        """The ids that `name` can mean: a path, a bare name or a stem, in any case, perhaps from another computer."""
        if name in self.paths:
            return [name]
        path = PurePosixPath(text_key(name).replace("\\", "/"))
        if found := self._whole.get(str(path)) or self._endings.get(str(path)):
            return found
        if number := re.fullmatch(r"([1-9]\d*|0)(?:\.0+)?", name):  # A spreadsheet has turned 007 into a number.
            return self._numbered.get(number[1].lstrip("0"), [])
        for start in range(1, len(path.parts)):
            if found := self._whole.get("/".join(path.parts[start:])):
                return found
        if "images" in path.parts[:-1]:
            inside = path.parts[len(path.parts) - path.parts[::-1].index("images") :]
            return self._endings.get("/".join(inside), [])
        # The folders of another computer say nothing, unless the last is also one of ours.
        foreign = re.match(r"/|[a-z]:/", str(path)) and path.parent.name not in self._subfolders
        return self._endings.get(path.name, []) if foreign else []

    def resolve(self, name: str, suggest: bool = True) -> str:
        """The one id that `name` means. Otherwise a `GazeError`, which suggests the nearest name."""
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise GazeError(f"'{name}' could be {found[0]} or {found[1]}. Give its whole path under images/.")
        key = text_key(name).replace("\\", "/").rpartition("/")[2]
        nearest = difflib.get_close_matches(key, self._endings, n=1, cutoff=0.5) if suggest else []
        cure = f"Did you mean '{self._endings[nearest[0]][0]}'?" if nearest else "Add the file or correct the name."
        raise GazeError(f"there is no image '{name}' under images/. {cure}")
