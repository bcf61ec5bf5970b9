"""The file names within a cell or a message, in the ways that experiment software wraps them."""

import html
import re
from pathlib import PureWindowsPath
from urllib.parse import unquote

from gaze_core.data.images import IMAGE_SUFFIXES

# An experiment may have shown a copy in a format that a data folder cannot hold.
_SUFFIXES = IMAGE_SUFFIXES | {".svg", ".avif", ".heic", ".jxl", ".jpe", ".pcx", ".tga", ".psd", ".eps", ".nii", ".npy"}
_SUFFIX = "(?:" + "|".join(map(re.escape, sorted(_SUFFIXES))) + ")"
_SOURCE = re.compile(r"""(?i)(?:<img\b[^>]*?\ssrc\s*=\s*|\burl\(\s*)(?:"([^"]*)"|'([^']*)'|([^\s>)]+))""")
_MARKUP = re.compile(r"(?i)</?[a-z][a-z\d]*(?:\s[^<>]*)?/?>")
_QUOTED = re.compile(rf"""(?i)(?<!\w)["']([^"']{{1,400}}?{_SUFFIX})["']""")
_FILE_END = re.compile(rf"(?i)({_SUFFIX})(?:[?#&]\S*|[\s,;|)\]]+|$)")
_CUES = "image|img|stim|pic|photo|scan|file|media|trial|start|begin|onset|offset|end|stop|show|display|present"
_CUE = rf"[\w!-]{{0,30}}(?:{_CUES})[\w-]{{0,30}}[\s:=,;]+"
_BEFORE_STEM = re.compile(rf"(?i){_CUE}")
_BEFORE_FILE = re.compile(rf"(?i){_CUE}|\d+[\s,;]+|[\w -]{{2,}}:(?!//)\s*|[^=]+=\s*|[\[(]")
_LONGEST_NAME = 1000


def looks_like_image(name: str) -> bool:
    """Whether `name` ends as an image file's does."""
    return PureWindowsPath(name).suffix.lower() in _SUFFIXES


def is_markup(text: str) -> bool:
    """Whether `text` is HTML."""
    return bool(_MARKUP.search(text))


def mentions(text: str, is_message: bool = False) -> list[list[str]]:
    """For each image that `text` may name, what it could be called, the longest spelling first.

    `stimulus: left eye.png` names `left eye.png` and never `eye.png`. In a message, any words may come first.
    """
    if sources := _SOURCE.findall(text):
        return [_spellings(re.split("[?#]", html.unescape("".join(source)))[0]) for source in sources]
    if quoted := _QUOTED.findall(text):
        return [_spellings(name) for name in quoted]
    if is_markup(text) or len(text) > _LONGEST_NAME:
        return []
    parts = _FILE_END.split(text)
    if files := [name + suffix for name, suffix in zip(parts[::2], parts[1::2], strict=False)]:
        return [_without_lead(name, _BEFORE_FILE, is_message) for name in files]
    return [[name for name in _without_lead(text, _BEFORE_STEM, False) if not name.replace(".", "").isdecimal()]]


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys([name, unquote(name)]))


def _without_lead(text: str, lead: re.Pattern[str], any_word: bool) -> list[str]:
    names = _spellings(text)
    while word := lead.match(text) or (any_word and re.match(r"\S+\s+", text)):
        text = text[word.end() :]
        names += _spellings(text)
    return names
