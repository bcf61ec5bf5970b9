"""Finding tokens, local paths and people's names in text that is about to leave."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from gaze_core.data.names import text_key
from gaze_core.errors import Problems

if TYPE_CHECKING:
    from gaze_core.data.cohort import Case

_TOKEN = re.compile(r"\bhf_(?=[a-z_]*[A-Z0-9])\w{16,}")
_PATH = re.compile(
    r"""(?:^|(?<=[\s"'`(=,\[]))(?:(?:~|\.\.)?/[\w.-]+/|~/|[A-Za-z]:[\\/]|\\\\[\w.-]+\\|file://)[^\s"'`)]*"""
)
_PATH_KEY = re.compile(r"(.*_)?(path|dir|file|folder)|(hub|hf|auth|access|use_auth)_token|token")
_WORD = re.compile(r"[^\W_]+")


def without_paths_and_tokens(settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` without the entries, at any depth, that hold a local path or a token. Class names all stay."""

    def is_local(key: str, value: object) -> bool:
        if isinstance(value, list):
            return any(is_local(key, item) for item in value)
        return isinstance(value, str) and bool(_PATH_KEY.fullmatch(key) or _PATH.search(value) or _TOKEN.search(value))

    return {
        key: without_paths_and_tokens(value) if isinstance(value, dict) and key != "id2label" else value
        for key, value in settings.items()
        if not is_local(str(key), value)
    }


def names_in(images: Iterable[str], patients: Iterable[str], readers: Iterable[str] = ()) -> set[tuple[str, str]]:
    """(kind, name) pairs for `PrivateNames`. An image's file name counts with and without its ending."""
    image_ids = set(images)
    return {
        *(("an image's name", name) for path in map(PurePosixPath, image_ids) for name in (path.name, path.stem)),
        *(("a patient id", patient) for patient in set(patients) - image_ids),
        *(("a reader's name", reader) for reader in readers),
    }


def names_in_cases(cases: Sequence["Case"]) -> set[tuple[str, str]]:
    readers = (reading.reader for case in cases for reading in case.readings)
    return names_in((case.image_id for case in cases), (case.patient for case in cases), readers)


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text_key(text)))


class PrivateNames:
    """Image names, patient ids and readers' names, found as whole words in any case and with any punctuation."""

    def __init__(self) -> None:
        self._kinds: dict[tuple[str, ...], str] = {}

    def add(self, names: Iterable[tuple[str, str]]) -> None:
        """Note (kind, name) pairs, but for names like `7` or `B`, which any text holds and which identify nobody."""
        for kind, name in names:
            words = _words(name)
            letters = "".join(words)
            if len(letters) >= (5 if letters.isdecimal() else 3):
                self._kinds[words] = kind

    def allow(self, text: str) -> None:
        """Forget the names that stand in `text`, which goes up whatever the data: an image may be called `left.png`."""
        for line in text.splitlines():
            for words in self._found(line):
                del self._kinds[words]

    def check(self, where: str, text: str, problems: Problems) -> None:
        """Note each line of `text` that holds something private."""
        lines = text.splitlines()
        for number, line in enumerate(lines, start=1):
            leaks = [f"{self._kinds[words]} ({' '.join(words)})" for words in self._found(line)]
            leaks += [f"a local path ({path})" for path in _PATH.findall(line) if not path.startswith("/path/to/")]
            leaks += ["a token"] * bool(_TOKEN.search(line))
            if leaks:
                place = f"{where}, line {number}" if len(lines) > 1 else where
                problems.add(f"{place} holds {', '.join(sorted(leaks))}. Remove it.", "private lines")

    def _found(self, line: str) -> set[tuple[str, ...]]:
        words = _words(re.sub(r"\d*\.\d+(?![\w.])", " ", unquote(line)))  # The digits of 0.12345 are nobody's id.
        lengths = range(1, 13)
        return {words[i : i + n] for n in lengths for i in range(len(words) - n + 1)} & self._kinds.keys()
