"""Reading a recipe, and resolving it into a method's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from gaze_core.errors import GazeError
from gaze_vit.methods import Method, find_method, method_names
from gaze_vit.recipes.defaults import defaults, first_defaults, for_trainer, on_this_machine, with_defaults
from gaze_vit.recipes.flags import flags_of

NAMED = Path(__file__).parent
_OF_ONE_RUN = ("hub_", "push_to_hub", "public", "resume_from_checkpoint")
CHANGE_NO_RESULT = (
    *("logging_", "log_", "report_to", "run_name", "disable_tqdm", "use_cpu"),
    *("dataloader_num_", "dataloader_pin_", "dataloader_persistent_", "dataloader_prefetch_"),
)
"""How the names of such flags begin."""
_MAY_CHANGE_ON_RESUME = ("num_train_epochs", "max_steps", *CHANGE_NO_RESULT)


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
        return flag in flags_of(self.method_class).options

    def with_settings(self, **settings: Any) -> "Recipe":
        typed = {name: flags_of(self.method_class).typed(name, value) for name, value in settings.items()}
        return replace(self, settings={**self.settings, **typed})

    def arguments(self, output_dir: str | Path | None = None) -> Method:
        """The method with its checked settings. Without `output_dir`, no checkpoints are written."""
        settings = for_trainer(with_defaults(self.settings, defaults(self.method_class)), saving=output_dir is not None)
        try:
            return self.method_class(output_dir=str(output_dir or "."), **settings)
        except (ValueError, TypeError) as error:
            raise GazeError(str(error)) from None

    @cached_property
    def declared(self) -> Method:
        """`arguments()` made once, to ask what the method declares. No trainer may have them, since it changes them."""
        return self.arguments()

    def resolved(self, otherwise: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Every setting that was given or that decides the fit. It has no token, and uploads nothing."""
        settings = with_defaults(self.settings, otherwise or defaults(self.method_class))
        return {"method": self.method} | {
            name: one for name, one in settings.items() if not name.startswith(_OF_ONE_RUN)
        }

    def as_saved(self) -> dict[str, Any]:
        """What recipe.yaml holds."""
        return on_this_machine(self.resolved())

    def require_same(self, begun: Mapping[str, Any], folder: Path) -> None:
        """Refuse to go on with other settings than those that the run in `folder` has `begun` with."""
        method = begun.get("method", "")
        earlier, now = on_this_machine(Recipe("", method, begun).resolved(first_defaults(method))), self.as_saved()
        for name in ("method", *sorted(earlier.keys() | now.keys())):
            if earlier.get(name) != now.get(name) and not name.startswith(_MAY_CHANGE_ON_RESUME):
                was, is_now = (settings.get(name, "not given") for settings in (earlier, now))
                raise GazeError(
                    f"--{name} was {was} when the run in {folder} began, and is {is_now} now. "
                    "Resume with the same flags, or with --recipe and its recipe.yaml, or start anew in a new folder."
                )
