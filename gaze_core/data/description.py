"""dataset.yaml: what cannot be told from a data folder's files."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from gaze_core.data.names import EYES
from gaze_core.errors import GazeError

FILE, NONE = "dataset.yaml", "none"
_EXAMPLES = {
    "sheet": "grades.xlsx",
    "images": "photos",
    "image": "File name",
    "label": "Diagnosis",
    "patient": "Subject",
    "split": "Partition",
    "pattern": '"{patient}_{eye}.jpg"',
    "merge": "{healthy: [0, 1], referable: [2, 3, 4]}",
    "page": "2",
    "halves": "{OD: left, OS: right}",
    "bits": "12",
    "near_copies": NONE,
}


@dataclass(frozen=True)
class Description:
    """What is not said is empty. `image`, `patient` and `split` name columns, and `label` one, or one a class."""

    sheet: str = ""
    images: str = ""
    image: str = ""
    label: tuple[str, ...] = ()
    patient: str = ""
    split: str = ""
    pattern: str = ""
    merge: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    page: int | None = None
    halves: Mapping[str, str] = field(default_factory=dict)
    bits: int | None = None
    near_copies: str = ""

    @classmethod
    def read(cls, path: Path) -> "Description":
        try:
            said = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}  # All is text: the label `no` is not false.
        except yaml.YAMLError as error:
            line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
            raise GazeError(
                f"{path}{line} is not valid YAML. Put quotes around a pattern, or a name with a colon."
            ) from None
        if not isinstance(said, dict):
            raise GazeError(f"{path} needs a `name: value` on each line, such as {example('label')}.")
        found: dict[str, Any] = {}
        for written, value in said.items():
            key, known = written.strip().casefold(), [one.name for one in fields(cls)]
            if key not in known:
                meant = difflib.get_close_matches(key, known, n=1)
                raise GazeError(f"{path}: '{written}' means nothing. Write {' or '.join(meant or known)}.")
            try:
                found |= {key: _converted(key, value)} if value != "" else {}
            except (ValueError, TypeError, AttributeError, KeyError):
                raise GazeError(f"{path}: {key} is {value!r}. Write it like {example(key)}.") from None
        return cls(**found)


def example(key: str, value: object = None) -> str:
    """A line of dataset.yaml, for a message."""
    written = (
        _EXAMPLES[key]
        if value is None
        else yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=999).strip()[1:-1]
    )
    return f"`{key}: {written}`"


def _converted(key: str, value: Any) -> Any:
    if key == "label":
        return _names(value)
    if key == "merge":
        return {name.strip(): _names(labels) for name, labels in value.items()}
    if key == "halves":
        halves = {EYES[eye.casefold()]: half.casefold() for eye, half in value.items()}
        return halves if sorted(halves.values()) in (["left", "right"], ["bottom", "top"]) else _refuse()
    if key in ("page", "bits"):
        return int(value) if 1 <= int(value) <= (32 if key == "bits" else 10_000) else _refuse()
    if key in ("patient", "split", "near_copies") and value.strip().casefold() in (NONE, "no", "false", "null", "~"):
        return NONE
    return _refuse() if key == "near_copies" else value.strip()


def _names(value: Any) -> tuple[str, ...]:
    return tuple(name.strip() for name in (value if isinstance(value, list) else [value]))


def _refuse() -> None:
    raise ValueError
