"""Reading the reader and the image from a file's path, as `--pattern` describes it."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from gaze_core.errors import GazeError


def path_fields(path: Path, pattern: str, is_image: Callable[[str], bool]) -> dict[str, str]:
    """The fields of the last run of folders and names in `path` that `pattern` fits.

    `dr_lee_eye_07.csv` fits `{reader}_{image}.csv` in three ways, and the one that names an image is meant.
    """
    wanted = [part for part in re.split(r"[/\\]", pattern) if part not in ("", ".")]
    tokens = [token for token in re.split(r"(\{\w+\}|\*)", re.sub(r"\*+", "*", "/".join(wanted))) if token]
    parts = [*path.absolute().parts]
    for start in range(len(parts) - len(wanted), 0, -1):
        text = "/".join(parts[start : start + len(wanted)])
        # A pattern may leave off the file's extension.
        bare = text.removesuffix(path.suffix) if start + len(wanted) == len(parts) else text
        ways = list(_ways(tokens, bare)) or list(_ways(tokens, text))
        ways = [way for way in ways if "image" in way and is_image(way["image"])] or ways
        if other := next((way for way in ways if way != ways[0]), None):
            raise GazeError(
                f"{path} fits --pattern as both {ways[0]} and {other}. Make the pattern more exact, and check that "
                "the image is under images/."
            )
        if ways:
            return ways[0]
    raise GazeError(f"{path} does not fit --pattern {pattern!r}. Correct the pattern, or leave the file out.")


def _ways(tokens: list[str], text: str) -> Iterator[dict[str, str]]:
    if not tokens:
        if not text:
            yield {}
        return
    token, rest = tokens[0], tokens[1:]
    if token == "*" or token in ("{image}", "{reader}"):
        for end in range(token != "*", len(text.partition("/")[0]) + 1):
            for way in _ways(rest, text[end:]):
                yield way if token == "*" else {token[1:-1]: text[:end], **way}
    elif text[: len(token)].casefold() == token.casefold():
        yield from _ways(rest, text[len(token) :])
