"""Labels from the folders that images lie in: `<class>/x.png` or `train/<class>/x.png`."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from gaze_core.data.description import FILE, example
from gaze_core.data.folder_files import NOT_IMAGES, DataFolder
from gaze_core.data.labels import is_known_class, label_key
from gaze_core.data.names import EYES, SPLITS, split_named
from gaze_core.data.path_keys import PERSON
from gaze_core.errors import NoLabels, Problems

_MASK = re.compile(r"[ _-](mask|seg|segmentation|gt)([ _-]?\d+)?$", re.IGNORECASE)


def class_table(folder: DataFolder, problems: Problems) -> pd.DataFrame:
    """A row for each image but the masks. It has `label` unless dataset.yaml's pattern gives that."""
    stems = {str(PurePosixPath(name).with_suffix("")): name for name in folder.index.paths}
    masks = {name for stem, name in stems.items() if (bare := _MASK.sub("", stem)) != stem and bare in stems}
    masks |= {name for name in folder.index.paths if not NOT_IMAGES.isdisjoint(name.casefold().split("/")[:-1])}
    table = pd.DataFrame({"image": [name for name in folder.index.paths if name not in masks]}, dtype="str")
    table.attrs["file"] = "the class folders"
    if "{label}" in folder.description.pattern.casefold() and len(table):
        return table
    paths = [name.split("/")[:-1] for name in table["image"]]
    splits = {part: split_named(part) for part in {part for path in paths for part in path}}
    splits = splits if "train" in splits.values() else {part: SPLITS.get(part.casefold(), "") for part in splits}
    above = [[part for part in path if not splits[part]] for path in paths]
    level = _class_level(folder, [parts for parts in above if parts])
    table["label"] = [parts[level] if len(parts) > level else "" for parts in above]
    problems.note(f"The labels are the folders' names: {', '.join(sorted(set(table['label']) - {''})[:20])}.")
    return table[table["label"].ne("")]


def _class_level(folder: DataFolder, above: Sequence[list[str]]) -> int:
    """The first level of folders that varies, unless the next could as well be the classes."""
    levels = [
        {label_key(parts[n]) for parts in above if len(parts) > n} for n in range(max(map(len, above), default=0))
    ]
    plausible = [
        number
        for number, names in enumerate(levels)
        if (len(names) > 1 or any(map(is_known_class, names)))
        and not names <= EYES.keys()
        and not any(PERSON.fullmatch(name) for name in names)
        and (2 * len(names) <= len(above) or any(map(is_known_class, names)))
    ]
    if not plausible:
        raise NoLabels(
            f"{folder.path} has no labels.csv, no other table that names its images, and no class folders. Add "
            f"labels.csv with the columns image and label, or put each class's images into a folder of its name. If "
            f"the files' names tell the label, write a line such as {example('pattern', '{label}_*')} into {FILE}."
        )
    first = plausible[0]
    crossed = [
        n for n in plausible if len({(*parts[first:n], parts[n]) for parts in above if len(parts) > n}) > len(levels[n])
    ]
    known = [n for n in (first, *crossed) if any(map(is_known_class, levels[n]))]
    if not crossed or len(known) == 1:
        return (known or plausible)[0]
    ways = " or ".join(
        f"{example('pattern', '{label}' + '/*' * (len(levels) - n))} for {', '.join(sorted(levels[n])[:4])}"
        for n in (first, crossed[0])
    )
    raise NoLabels(f"Which folders of {folder.path} are the classes? Write into its {FILE}: {ways}.")
