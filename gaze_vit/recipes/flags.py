"""A method's flags, from a recipe, a call or the command line, as values of the right type."""

import argparse
import difflib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import Any, NoReturn

from transformers import HfArgumentParser

from gaze_core.errors import GazeError, require_one_of

MAX_SIDE = 8192
_KINDS = {int: "a whole number", float: "a number"}


class Flags(HfArgumentParser):
    """As a parser, it returns only the flags that were given, and leaves their values to `typed`."""

    def __init__(self, method: Any) -> None:
        self.options: dict[str, dict[str, Any]] = {}
        super().__init__(method, allow_abbrev=False, add_help=False, usage=argparse.SUPPRESS)
        del self.options["output_dir"]

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        if "action" not in options:
            self.options[names[0].removeprefix("--")] = options
            shown = options.get("choices") and "{" + ",".join(map(str, options["choices"])) + "}"
            options = options | {"type": str, "choices": None, "metavar": shown}
        if names[0] == "--resume_from_checkpoint":
            options |= {"nargs": "?", "const": "last"}
        options["default"] = argparse.SUPPRESS
        return super().add_argument(*names, **options)

    def error(self, message: str) -> NoReturn:
        raise GazeError(message.removeprefix("argument ") + ". Correct that flag.")

    def typed(self, name: str, value: Any) -> Any:
        if name not in self.options:
            raise unknown_flag(name, self.options)
        if value is None or isinstance(value, Mapping) or value in ([], ()) or (name, value) == ("bf16", "auto"):
            return value
        if value is False and name.endswith("_strategy"):  # YAML reads `no` as false.
            value = "no"
        parts = value if isinstance(value, list | tuple) else [value]
        if name == "image_size":
            return _sides(parts)
        converted = [self._converted(name, str(part.value if isinstance(part, Enum) else part)) for part in parts]
        if self.options[name].get("nargs") == "+" or (name == "report_to" and len(parts) > 1):
            return converted
        if len(parts) > 1:
            raise GazeError(f"--{name} takes one value, but is {value}.")
        return converted[0]

    def _converted(self, name: str, text: str) -> Any:
        kind, choices = self.options[name]["type"], self.options[name].get("choices")
        require_one_of([*map(str, choices or [text])], **{name: text})
        try:
            return kind(text)
        except (ValueError, TypeError, argparse.ArgumentTypeError):
            raise GazeError(f"--{name} is '{text}'. Give {_KINDS.get(kind, 'true or false')}.") from None


flags_of: Callable[[type], Flags] = cache(Flags)


def parse_flags(words: Sequence[str], methods: Sequence[type]) -> dict[str, Any]:
    """The settings in a command line's words. Each must be a flag of at least one of `methods`."""
    settings: dict[str, Any] = {}
    rest, parsers = list(words), [flags_of(method) for method in methods]
    for flags in parsers:
        found, rest = flags.parse_known_args(rest)
        settings |= {name: flags.typed(name, value) for name, value in vars(found).items()}
    if rest and rest[0].startswith("-"):
        raise unknown_flag(rest[0].lstrip("-").partition("=")[0], {name for one in parsers for name in one.options})
    if rest:
        raise GazeError(f"'{rest[0]}' follows no flag that takes it. Quote a path that has spaces.")
    return settings


def unknown_flag(name: str, known: Collection[str]) -> GazeError:
    close = difflib.get_close_matches(name, sorted(known), 1)
    cure = f"Did you mean --{close[0]}?" if close else "`gaze-vit train --recipe NAME --list_flags` lists the flags."
    return GazeError(f"--{name} is not a flag of this recipe. {cure}")


def _sides(parts: Sequence[object]) -> list[int]:
    sides = [side.strip() for part in parts for side in re.split("[xX×]", str(part))]
    if len(sides) > 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise GazeError(f"--image_size is {'x'.join(sides)}. Give HEIGHTxWIDTH, such as 224x448.")
    if max(map(int, sides)) > MAX_SIDE:
        raise GazeError(f"--image_size is {'x'.join(sides)}. The limit is {MAX_SIDE} pixels a side.")
    return list(map(int, sides))
