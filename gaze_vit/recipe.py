"""Recipes: a method's name and its flags, in a small YAML file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from gaze_core.errors import GazeError
from gaze_vit.flags import flag_names, read_flags, typed, unknown_flag
from gaze_vit.methods.base import Method, find_method, method_names
from gaze_vit.schedule import with_defaults

NAMED = Path(__file__).with_name("recipes")
_OF_ONE_RUN = ("hub_", "push_to_hub", "public", "resume_from_checkpoint")


@dataclass(frozen=True)
class Recipe:
    """`settings` holds the flags that were set, and `study` what a study varies and compares."""

    name: str
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    study: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, source: "str | Path | Recipe") -> "Recipe":
        """A named recipe, or one from a file. A file gives `method`, or `base`: a named recipe to start from."""
        if isinstance(source, Recipe):
            return source
        names = sorted(path.stem for path in NAMED.glob("*.yaml"))
        path = NAMED / f"{source}.yaml" if source in names else Path(source).expanduser()
        if not path.is_file():
            raise GazeError(f"There is no recipe '{source}'. Name a YAML file, or one of {', '.join(names)}.")
        try:
            settings = yaml.safe_load(path.read_bytes())
        except yaml.YAMLError as error:
            raise GazeError(f"{path} is not valid YAML: {error}") from None
        if not isinstance(settings, dict) or not isinstance(study := settings.pop("study", None) or {}, dict):
            raise GazeError(f"{path} is not a recipe. Write a `name: value` on each line, such as `base: oga`.")
        base, method = settings.pop("base", None), settings.pop("method", None)
        if base in names and method is None:
            start = cls.load(base)
            kept = {key: value for key, value in start.study.items() if key != "about"}
            if "choose" in kept:
                kept["choose"] = {flag: values for flag, values in kept["choose"].items() if flag not in settings}
            start = replace(start, name=path.stem, study=kept | study)
        elif method in method_names() and base is None:
            start = cls(path.stem, method, {}, study)
        else:
            raise GazeError(
                f"{path} needs either `base:` ({', '.join(names)}) or `method:` ({', '.join(method_names())})."
            )
        try:
            return start.with_settings(**{str(name): value for name, value in settings.items()})
        except GazeError as error:
            raise GazeError(f"{path}: {error}") from None

    @property
    def method_class(self) -> type[Method]:
        return find_method(self.method)

    def has(self, flag: str) -> bool:
        """Whether the recipe's method takes that flag."""
        return flag in flag_names(self.method_class.Arguments)

    def with_settings(self, **settings: Any) -> "Recipe":
        return replace(self, settings={**self.settings, **typed(self.method_class.Arguments, settings)})

    def arguments(self, output_dir: str | Path | None = None) -> Any:
        """The method's checked settings. Without `output_dir`, no checkpoints are written."""
        settings = with_defaults(self.settings, saving=output_dir is not None)
        try:
            return self.method_class.Arguments(output_dir=str(output_dir or "."), **settings)
        except (ValueError, TypeError) as error:
            raise GazeError(str(error)) from None

    def stored(self) -> dict[str, Any]:
        """What recipe.yaml holds. It has no token, and training from it uploads nothing."""
        kept = {name: value for name, value in self.settings.items() if not name.startswith(_OF_ONE_RUN)}
        return {"method": self.method, **kept}


def parse_flags(flags: Sequence[str], recipes: Sequence[Recipe]) -> dict[str, Any]:
    """The settings in a command line's words. Each must be a flag of at least one of `recipes`."""
    settings: dict[str, Any] = {}
    kinds = dict.fromkeys(recipe.method_class.Arguments for recipe in recipes)
    rest = list(flags)
    for arguments in kinds:
        found, rest = read_flags(arguments, rest)
        settings |= found
    if rest and rest[0].startswith("-"):
        raise unknown_flag(rest[0].lstrip("-").partition("=")[0], frozenset().union(*map(flag_names, kinds)))
    if rest:
        raise GazeError(f"'{rest[0]}' follows no flag that takes it. Quote a path that has spaces.")
    return settings
