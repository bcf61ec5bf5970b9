"""Class names: merging their spellings, and knowing which of two is the positive one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from gaze_core.data.names import text_key
from gaze_core.errors import GazeError

_POSITIVE = frozenset(
    {"1", "+", "yes", "y", "true", "positive", "pos", "glaucoma", "glaucomatous", "disease", "diseased", "abnormal"}
    | {"sick", "case", "present", "malignant", "cancer", "tumor", "tumour", "pathological", "referable"}
)
_NEGATIVE = frozenset(
    {"0", "-1", "-", "no", "n", "false", "negative", "neg", "healthy", "normal", "control", "absent", "benign"}
)


def label_key(label: str) -> str:
    """A label without case, spacing or a final full stop. A spreadsheet's `1.0` is `1`."""
    return whole_number(text_key(label).removesuffix("."))


def name_key(name: str) -> str:
    """What identifies a reader or a trial across tables, of which a spreadsheet may have saved one: `01` is `1`."""
    return re.sub(r"^0+(?=\d+$)", "", label_key(name))


def whole_number(text: str) -> str:
    """`1` for a spreadsheet's `1.0`. Other text stays as it is."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def class_names(labels: Iterable[str]) -> tuple[str, ...]:
    """One name for each class, in the labels' most common spelling. Of two, a recognised positive comes second."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        key = label_key(label)
        spellings.setdefault(key, key if key.lstrip("-").isdecimal() else " ".join(label.split()))
    names = [spellings[key] for key in sorted(spellings, key=lambda k: (len(k) if k.isdecimal() else 99, k))]
    return tuple(reversed(names) if len(names) == 2 and _recognised_positive(names) == 0 else names)


def positive_index(classes: Sequence[str], positive_label: str | None = None) -> int | None:
    """Which of two `classes` is the positive one, or None where there are more."""
    listed = ", ".join(map(repr, classes))
    if positive_label is not None:
        keys = [label_key(name) for name in classes]
        if len(classes) != 2:
            raise GazeError(f"--positive_label is for two classes, but the data has {listed}. Leave it out.")
        if label_key(str(positive_label)) not in keys:
            raise GazeError(f"--positive_label is '{positive_label}', but the classes are {listed}. Name one of them.")
        return keys.index(label_key(str(positive_label)))
    if len(classes) != 2:
        return None
    index = _recognised_positive(classes)
    if index is None:
        raise GazeError(f"Which of the classes {listed} is the positive one? Name it with --positive_label.")
    return index


def is_known_class(name: str) -> bool:
    """Whether a name such as `normal` or `malignant` can hardly be anything but a class."""
    return len(key := label_key(name)) > 3 and key in _POSITIVE | _NEGATIVE


def _recognised_positive(pair: Sequence[str]) -> int | None:
    keys = [label_key(name) for name in pair]
    if all(key.isdecimal() for key in keys) and set(keys) != {"0", "1"}:  # 1 may mean healthy beside 2.
        return None
    first, second = (_polarity(key, other) for key, other in (keys, keys[::-1]))
    return None if first == second else int(second > first)


def _polarity(key: str, other: str) -> int:
    if key in _POSITIVE or key in _NEGATIVE:
        return 1 if key in _POSITIVE else -1
    negated = {key.removeprefix(word).lstrip(" _-") for word in ("no", "non", "not") if key.startswith(word)}
    return 1 if negated & _NEGATIVE else -1 if other in negated or negated & _POSITIVE else 0
