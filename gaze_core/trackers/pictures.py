"""The data folder's images, under the names that experiments give them."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PureWindowsPath

from gaze_core.data.folder_files import DataFolder
from gaze_core.data.images import image_size
from gaze_core.data.labels import name_key
from gaze_core.data.names import text_key
from gaze_core.data.tables import place, read_table
from gaze_core.errors import GazeError
from gaze_core.trackers.mentions import is_markup, looks_like_image, mentions

_UNKNOWN_NAME = (
    "If images were renamed, give --names with a table of name and image (or --image, for a single one). Leave out "
    "instructions and the like with --ignore NAME, or all unknown names with '*'."
)


def clipped(name: str, length: int = 120) -> str:
    """A name that fits in a message."""
    return name if len(name) <= length else f"{name[: length // 2]}…{name[-length // 2 :]}"


def listing(names: Iterable[str], shown: int = 4) -> str:
    """The first few names, for a message."""
    quoted = [f"'{clipped(name)}'" for name in names]
    return ", ".join(quoted[:shown]) + (f" and {len(quoted) - shown} more" if len(quoted) > shown else "")


class Pictures:
    """Names and sizes of the images in `folder`.

    A name that fits one of `ignore` and no image is no mistake. `names` is a table of `name` and `image`, for images
    that were renamed after the experiment.
    """

    def __init__(self, folder: DataFolder, ignore: Sequence[str] = (), names: str | Path | None = None) -> None:
        self._index = folder.index
        self._ignore = [text_key(pattern) for pattern in ignore]
        self.size = cache(lambda image: image_size(self._index.paths[image], folder.description.page))
        self._renamed = self._read_names(Path(names).expanduser()) if names else {}
        self._spelling = cache(self._find_spelling)
        self.name_in = cache(self._find_name)

    def __len__(self) -> int:
        return len(self._index.paths)

    def has(self, name: str) -> bool:
        """Whether `name` could mean an image."""
        return bool(self._spelling(name))

    def resolve(self, name: str, where: object, cure: str = "") -> str:
        """The id of the one image that `name` means. Otherwise a `GazeError` about `where`, which ends in `cure`."""
        try:
            return self._index.resolve(self._spelling(name) or clipped(name))
        except GazeError as error:
            raise GazeError(f"{where}: {error}{cure}") from None

    def id_or_name(self, name: str) -> str:
        """The id, if `name` means exactly one image."""
        found = self._index.matches(name)
        return found[0] if len(found) == 1 else name

    def resolve_all(self, names: Iterable[str], where: object) -> dict[str, str]:
        """The id for each name, or "" for an empty or ignored one."""
        names = list(names)
        if unknown := [name for name in names if name and not self.has(name) and not self.is_ignored(name)]:
            others = f" The same goes for {listing(unknown[1:])}." if unknown[1:] else ""
            self.resolve(unknown[0], where, f"{others} {_UNKNOWN_NAME}")
        ids = {name: self.resolve(name, where) if self.has(name) else "" for name in names}
        first: dict[str, PureWindowsPath] = {}
        for name, image in ids.items():
            if image and looks_like_image(name) and not self._is_renamed(name):
                path = PureWindowsPath(name)
                if (other := first.setdefault(image, path)).suffix.lower() != path.suffix.lower():
                    raise GazeError(
                        f"{where} names both {listing([other.name, path.name])}, and only {image} is under images/. "
                        "Add the other file, leave one out with --ignore, or say with --names that they are one image."
                    )
        return ids

    def is_ignored(self, name: str) -> bool:
        """Whether `name` means no image, and the user has said to leave it out."""
        if self.has(name):
            return False
        key, path = text_key(name), PureWindowsPath(text_key(name))
        return any(
            key == rule or fnmatchcase(form, rule) for rule in self._ignore for form in (key, path.name, path.stem)
        )

    def _read_names(self, path: Path) -> dict[str, str]:
        table, renamed = read_table(path, ["name", "image"]), dict[str, str]()
        for row, name, image in table[["name", "image"]].itertuples():
            if not name or not image:
                raise GazeError(f"{place(table, row)}: it needs both a name and an image. Fill it in or remove it.")
            try:
                image = self._index.resolve(image)
            except GazeError as error:
                raise GazeError(f"{place(table, row)}: {error}") from None
            if renamed.setdefault(name_key(name), image) != image:
                raise GazeError(f"{place(table, row)}: '{name}' stands for two images. Keep one.")
        return renamed

    def _is_renamed(self, name: str) -> bool:
        return any(name_key(form) in self._renamed for form in (name, PureWindowsPath(name).name))

    def _find_name(self, text: str, is_message: bool = False) -> str:
        """The image's name within `text`, such as an HTML tag or a URL. Plain text without one stays as it is."""
        if text in self._index.paths or name_key(text) in self._renamed:
            return text
        found = mentions(text, is_message)
        known = [name for names in found if (name := next(filter(self.has, names), ""))]
        if len({self.id_or_name(self._spelling(name)) for name in known}) > 1:  # No image is called so.
            return " and ".join(PureWindowsPath(name).name for name in known)
        if known:
            return known[0]
        if is_markup(text):
            return found[0][-1] if found else ""
        files = [names[-1] for names in found if names and looks_like_image(names[-1])]
        return files[0] if files and not self.is_ignored(text) else text

    def _find_spelling(self, name: str) -> str:
        """An experiment keeps its stimuli in its own folders, and may show a PNG copy of a PDF or DICOM report."""
        if not name.strip(" ./\\") or is_markup(name) or name.lower() in ("n/a", "#n/a"):  # That is no path to a.png.
            return ""
        path = PureWindowsPath(text_key(name))
        for key in map(name_key, (name, path.name, path.stem if looks_like_image(name) else name)):
            if key in self._renamed:
                return self._renamed[key]
        other_suffix = looks_like_image(name) and path.name not in self._ignore
        forms = [name, name.rpartition(".")[0]] if other_suffix else [name]
        # With a slash in front, the index takes the folders for another computer's.
        forms += [f"/{form}" for form in forms if "/" in form or "\\" in form]
        return next((form for form in forms if form and self._index.matches(form)), "")
