"""A method's flags, from the command line or a recipe, as values of the right type."""

import argparse
import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from enum import Enum
from functools import cache
from typing import Any, NoReturn

from transformers import HfArgumentParser

from gaze_core.errors import GazeError


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise GazeError(message.removeprefix("argument ") + ". Correct that flag.")


@cache
def flag_names(arguments: type) -> frozenset[str]:
    """The fields of a dataclass of settings that a user may set."""
    return frozenset(field.name for field in fields(arguments) if field.init) - {"output_dir"}


@cache
def flag_parser(arguments: type) -> argparse.ArgumentParser:
    """A parser that returns only the flags that were given."""
    parser = _Parser(arguments, allow_abbrev=False, add_help=False, usage=argparse.SUPPRESS)
    for action in parser._actions:
        action.default = argparse.SUPPRESS
        if action.dest == "resume_from_checkpoint":
            action.nargs, action.const = "?", "last"
        if action.dest == "bf16":
            action.type = lambda text, parse=action.type: text if text == "auto" else parse(text)
    return parser


def read_flags(arguments: type, words: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """The settings among a command line's `words`, and the words that are none of this dataclass's."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--image_size=") else [word])]
    spread: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        spread += re.split("[xX×]", word) if before in ("--image_size", "--image-size") else [word]
    found, rest = flag_parser(arguments).parse_known_args(spread)
    return vars(found), rest


def typed(arguments: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from YAML or Python, checked and converted as if they had been typed as flags."""
    result = {}
    for name, value in settings.items():
        if name not in flag_names(arguments):
            raise unknown_flag(str(name), flag_names(arguments))
        if value is None or isinstance(value, Mapping) or value in ([], ()):
            result[name] = value
            continue
        if value is False and name.endswith("_strategy"):  # YAML reads `no` as false.
            value = "no"
        words = [_word(part) for part in (value if isinstance(value, list | tuple) else [value])]
        if name == "report_to" and len(words) > 1:
            result[name] = words
            continue
        found, rest = read_flags(arguments, [f"--{name}={words[0]}"] if len(words) == 1 else [f"--{name}", *words])
        if rest:
            raise GazeError(f"--{name} takes one value, but is {value}.")
        result[name] = found[name]
    return result


def unknown_flag(name: str, known: frozenset[str]) -> GazeError:
    close = difflib.get_close_matches(name, sorted(known), 1)
    cure = f"Did you mean --{close[0]}?" if close else "`gaze-vit train --recipe NAME --list_flags` lists the flags."
    return GazeError(f"--{name} is not a flag of this recipe. {cure}")


def _word(value: object) -> str:
    if isinstance(value, Enum):
        return str(value.value)
    return str(value)
