"""The parts of images' paths that might name their patient, such as `10` in `glaucoma/10_left.jpg`."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal

from gaze_core.data.label_columns import COVARIATES
from gaze_core.data.names import EYES, SPLITS, text_key

PERSONS = r"patient\w*?|pa[cz]ient\w*?|pat|pt|p|subj\w*?|sub|participant|person|proband|individual|animal|case|mrn"
PERSON = re.compile(rf"(?<![^\W_])(?:{PERSONS})[-_ ]?\d+")
"""An id that says what it is, such as `patient00001` or `sub-07`."""
_WORD = r"[^\W_]*\d(?=(?:od|os|l|r|le|re|left|right)(?![^\W_]))|[^\W_]+"
_LETTERS_OR_DIGITS = r"\d+|[^\W\d_]+"
_DATE = re.compile(r"(?<!\d)(?:19[89]|20[0-4])\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])(?!\d)")
_LONGEST_KEY, _LONG_ID = 8, 5

Strength = Literal["evident", "likely", "possible"]


def path_keys(image_ids: Sequence[str], kinds: Sequence[Hashable]) -> Iterator[tuple[list[str], Strength]]:
    """Each way of keying the images that joins some. `kinds` is each image's class and split.

    A key is a run of words that starts with the path, with the file's name, or at any of its first numbers.
    """
    paths = [text_key(re.sub(r"\.[^\W\d_]\w{1,4}$", "", name)) for name in image_ids]
    if all(map(_DATE.search, paths)):
        paths = [_DATE.sub("", path) for path in paths]
    if all(persons := [next(iter(PERSON.findall(path)), "") for path in paths]):
        yield persons, "evident"
    word = _LETTERS_OR_DIGITS if _follow_a_scheme(paths) else _WORD
    words = [re.findall(word, path) for path in paths]
    stems = [len(own) - len(re.findall(word, path.rpartition("/")[2])) for own, path in zip(words, paths, strict=True)]
    fronts = [0] * len(paths)
    numbers = (map(_first_number, words, starts) for starts in (fronts, stems))
    places = [
        [at for at, one in enumerate(own) if at >= stem and re.search(r"\d", one)]
        for own, stem in zip(words, stems, strict=True)
    ]
    later = [*zip(*places, strict=False)][1:4]
    for starts in dict.fromkeys(map(tuple, (fronts, stems, *numbers, *later))):
        for length in range(1, _LONGEST_KEY + 1):
            cuts = [
                (own[:at], own[at : at + length], own[at + length :]) for own, at in zip(words, starts, strict=True)
            ]
            keys = ["_".join(key) for _, key, _ in cuts]
            if len(set(keys)) == len(keys):
                break
            before, key, _ = cuts[0]
            if not COVARIATES & {*[*before, *key][-2:]} and (strength := _strength(cuts, keys, kinds)):
                yield keys, strength


def _strength(cuts: Sequence[tuple[list[str], ...]], keys: list[str], kinds: Sequence[Hashable]) -> Strength | None:
    eyes = [_eye_beside(before, after) for before, _, after in cuts]
    count = len(set(keys))
    if all(eyes) and len({*zip(keys, eyes, strict=True)}) > count > 2:
        return "evident"
    if not any(before for before, _, _ in cuts):
        return "likely"
    rests = [tuple(word for word in (*before, "", *after) if word not in SPLITS) for before, _, after in cuts]
    commonest = {kind: count for (_, kind), count in reversed(Counter(zip(rests, kinds, strict=True)).most_common())}
    if sum(commonest.values()) >= 0.8 * len(rests):
        return None  # The numbering starts anew in each class or split.
    is_long = 10 * sum(len(key[0].lstrip("0")) >= _LONG_ID for _, key, _ in cuts if key) >= 8 * len(cuts)
    return "likely" if is_long or 2 * len(set(rests)) <= len(rests) else "possible"


def _follow_a_scheme(paths: Sequence[str]) -> bool:
    """Whether letters and digits mean different things. Random names, in hex, share their first digits by chance."""
    shapes = {re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", path.rpartition("/")[2])) for path in paths}
    in_hex = sum(bool(re.search(r"\d[a-f]+\d|\d[a-f]{2,}$", path)) for path in paths)
    return len(shapes) <= 2 + len(paths) // 100 and 4 * in_hex <= len(paths)


def _first_number(words: Sequence[str], start: int) -> int:
    return next((at for at in range(start, len(words)) if any(map(str.isdecimal, words[at]))), start)


def _eye_beside(before: Sequence[str], after: Sequence[str]) -> str:
    return next((EYES[word] for word in after[:1] or before[-2:] if word in EYES), "")
