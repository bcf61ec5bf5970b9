"""Which columns of a label sheet hold the label, the split and the eye, whatever they are called."""

import re
from functools import lru_cache

import pandas as pd

from gaze_core.data.description import FILE, NONE, Description, example
from gaze_core.data.labels import label_key
from gaze_core.data.names import EYES, spaced, split_named
from gaze_core.data.tables import header_key, is_missing
from gaze_core.errors import GazeError, NoLabels, Problems


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COVARIATES = _words(
    "site centre center clinic hospital device scanner camera vendor layout modality age alter year years month date "
    "day time sex male female gender ethnicity race country reader grader rater annotator doctor operator quality "
    "gradable view position localization eye side laterality visit follow slice frame fold batch width "
    "height weight count"
)
"""Words in the name of a column that is neither the label nor the patient."""
_LABEL_WORDS = _words(
    "label labels class classes diagnosis diagnose diagnostico diagnóstico dx target finding findings category grade "
    "level stage outcome truth gt pathology disease befund klasse"
)
_FILLERS = _words("eye image final main primary binary true ground reference id name code icdr dr")
_TICKS = dict.fromkeys(("true", "yes", "y", "x"), 1) | dict.fromkeys(("false", "no", "n", ""), 0)
_MAX_CLASSES, _MAX_SPELLINGS = 100, 20


def words_of(name: str) -> list[str]:
    """`binaryLabels` as `binary`, `labels`."""
    return re.findall(r"[^\W\d_]+|#", spaced(name).casefold())


def column_named(table: pd.DataFrame, name: str, key: str) -> str:
    """The column that dataset.yaml means under `key`, or nothing where it names none."""
    found = [column for column in table if name and header_key(column) == header_key(name)]
    if name and not found:
        listed = ", ".join(map(repr, table))
        raise GazeError(f"{FILE} has {example(key, name)}, but the columns of {table.attrs['file']} are {listed}.")
    return name if name in found else next(iter(found), "")


def choose(table: pd.DataFrame, column: str, role: str) -> pd.DataFrame:
    """The table with that column called `role`. Another of that name stays, under `sheet <role>`."""
    return table if column == role else table.rename(columns={role: f"sheet {role}", column: role})


def with_label(table: pd.DataFrame, said: Description, problems: Problems) -> pd.DataFrame:
    """With a `label`, from one column or from one a class. Several marked classes are joined by `|`."""
    columns = [column_named(table, name, "label") for name in said.label]
    if not columns and "label" not in table:
        columns = _evident_label(table)
        how = f"the column '{columns[0]}' is" if len(columns) == 1 else f"the columns {', '.join(columns)} are"
        problems.note(f"{table.attrs['file']}: {how} taken as the label.")
    if len(columns) < 2:
        return choose(table, next(iter(columns), "label"), "label")
    if odd := [name for name in columns if not _is_tick(table[name])]:
        raise GazeError(f"{FILE} lists a column for each class, but '{odd[0]}' holds more than 0 and 1. Name it alone.")
    marked = table[columns].map(_tick).eq(1).to_numpy()
    labels = ["|".join(name for name, is_on in zip(columns, row, strict=True) if is_on) for row in marked]
    return choose(table.drop(columns=columns).assign(**{"": labels}), "", "label")


def _evident_label(table: pd.DataFrame) -> list[str]:
    """The one column that calls itself the label, the columns of one class each, or the only one that could be."""
    words = {name: words_of(name) for name in table if name not in ("image", "patient", "eye", "split")}
    counts = {name: table[name].map(label_key).nunique() for name in words}
    free = [name for name in words if not ({*words[name]} & COVARIATES and not {*words[name]} & _LABEL_WORDS)]
    possible = [name for name in free if 1 < counts[name] <= min(_MAX_CLASSES, max(2, len(table) // 2))]
    named = [name for name in free if counts[name] > 1 and _names_a_label(words[name])]
    ticks = [name for name in free if _is_tick(table[name])]
    is_one_hot = len(ticks) > 1 and table[ticks].map(_tick).eq(1).sum(axis=1).eq(1).mean() > 0.9
    if is_one_hot and set(named) <= set(ticks):
        return ticks
    if not is_one_hot and (len(named) == 1 or (not named and len(possible) == 1 and counts[possible[0]] <= 10)):
        return named or possible
    guess = next(iter(named or possible or free), "Diagnosis")
    raise NoLabels(
        f"{table.attrs['file']} has no column 'label', and which one holds it is not evident. Its columns are "
        f"{', '.join(map(repr, table))}. Rename one to label, or write a line such as {example('label', guess)} "
        f"into {FILE}, beside it."
    )


def _names_a_label(words: list[str]) -> bool:
    """`Eye diagnosis` and `Glaucoma label` do. `Cataract grade` may be of something else, and `dx_type` is."""
    general = all(word in _LABEL_WORDS | _FILLERS for word in words) and not _LABEL_WORDS.isdisjoint(words)
    return general or (words[-1:] in (["label"], ["labels"]) and not {"predicted", "pred"} & {*words})


@lru_cache(maxsize=1024)
def _tick(cell: str) -> float:
    """1 for a cell that says yes, 0 for one that says no, and another number otherwise."""
    return _TICKS.get(key := label_key(cell), pd.to_numeric(key, errors="coerce"))


def _is_tick(cells: pd.Series) -> bool:
    return all(_tick(cell) in (0, 1) for cell in cells.unique())


def with_split(table: pd.DataFrame, said: Description, problems: Problems) -> pd.DataFrame:
    """With a `split`, where a column's values or the images' folders give one away."""
    if said.split == NONE:
        return table.drop(columns="split", errors="ignore")
    if said.split:
        column = column_named(table, said.split, "split")
        return choose(table.assign(**{column: _parts(table, column)}), column, "split")
    if "split" in table and not is_missing(table["split"]).all():
        return table
    found = [name for name in table if name not in ("image", "label") and _is_split(_parts(table, name))]
    if len({tuple(_parts(table, name).map(split_named)) for name in found}) > 1:
        raise GazeError(
            f"{table.attrs['file']} has several splits: {', '.join(map(repr, found))}. Write into {FILE} which to "
            f"follow, such as {example('split', found[0])}, or {example('split', NONE)}."
        )
    if found:
        problems.note(f"{table.attrs['file']}: the column '{found[0]}' is taken as the split.")
        return choose(table.assign(**{found[0]: _parts(table, found[0])}), found[0], "split")
    folders = table["image"].fillna("").map(lambda name: next(filter(split_named, name.split("/")[:-1]), ""))
    if _is_split(folders):
        problems.note(f"The split follows the folders {', '.join(sorted(set(folders) - {''}))}.")
        return table.assign(split=folders)
    return table


def _parts(table: pd.DataFrame, column: str) -> pd.Series:
    """The cells, with those of a column such as `is_test` spelled out."""
    part = split_named("".join(word for word in words_of(column) if word not in ("is", "in", "for")))
    if part not in ("train", "test") or not _is_tick(table[column]):
        has_train = "train" in map(split_named, table[column].unique()[:_MAX_SPELLINGS])
        return table[column] if has_train else table[column].mask(table[column].str.casefold().eq("dev"), "train")
    is_ticked = table[column].map(_tick).eq(1)
    if (is_ticked.mean() > 0.5) != (part == "train") and len(words_of(column)) == 1:  # A test's result, perhaps.
        return table[column]
    return is_ticked.map({True: part, False: "test" if part == "train" else "train"}).astype("str")


def _is_split(cells: pd.Series) -> bool:
    if cells.nunique() > _MAX_SPELLINGS:
        return False
    parts = cells.map({cell: split_named(cell) for cell in cells.unique()})
    return "train" in set(parts) and len(set(parts) - {""}) > 1 and parts.ne("").mean() > 0.5


def with_eye(table: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """With an `eye`, where a column such as `Laterality` or `Eye side` holds nothing else."""
    for name in () if "eye" in table else table.columns.difference(["image", "label"], sort=False):
        cells = set(map(label_key, table.loc[~is_missing(table[name]), name].unique()))
        is_named = "eye" in words_of(name) or {"od", "os"} & cells
        if is_named and cells and cells <= EYES.keys():
            problems.note(f"{table.attrs['file']}: the column '{name}' is taken as the eye.")
            return choose(table, name, "eye")
    return table
