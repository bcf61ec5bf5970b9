"""Who looked at which image. The flags come first, then the export's content, then its path."""

import logging
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.data.names import text_key
from gaze_core.data.tables import MISSING, header_key, is_missing
from gaze_core.errors import GazeError
from gaze_core.trackers.gaze import VARIABLE, Gaze, join, runs
from gaze_core.trackers.mentions import is_markup, looks_like_image
from gaze_core.trackers.options import Options
from gaze_core.trackers.patterns import path_fields
from gaze_core.trackers.pictures import Pictures, listing
from gaze_core.trackers.schedule import Times, is_other_screen, marked_names, shown_by_marks, shown_name

log = logging.getLogger(__name__)


def name_rows(gaze: Gaze, path: Path, options: Options, pictures: Pictures, times: Times | None) -> None:
    """Fill in `reader`, and make `image` an id, or "" where none of the folder's images was shown.

    Such a row is `aside` if something else is known to have been on the screen.
    """
    fields = path_fields(path, options.pattern, pictures.has) if options.pattern else {}
    table = gaze.table
    table["reader"] = _readers(gaze, path, options.reader or fields.get("reader"))
    if times:
        _need_clock(gaze, path)
        shown = times.shown(gaze, path)
    else:
        shown = _own_names(gaze, path, options, pictures)
        given = options.image or fields.get("image")
        if shown is None and not given and gaze.messages:
            shown = _by_messages(gaze, pictures)
        if shown is not None:
            shown["aside"] = shown.get("aside", False) | shown["image"].ne("")
        if given or shown is None:
            shown = _one_image(table, shown, given or _from_path(gaze, path, pictures), path, pictures)
        else:
            shown["image"] = shown["image"].map(pictures.resolve_all(shown["image"].unique(), path))
            if pictures.has(gaze.surface):  # The surface is one image, so it says nothing while another is shown.
                shown["image"] = shown["image"].where(shown["image"] == pictures.resolve(gaze.surface, path), "")
    table["image"], table["trial"] = shown["image"], shown["trial"]
    if "aside" in shown:
        table["aside"] = table.get("aside", False) | shown["aside"]
    if "onset" in shown:
        table["onset"] = shown["onset"]
    if "onset" in table:
        early = table["onset"].eq("message") if options.onset is None else table["onset"].ne("")
        early &= options.onset != "trial"
        table.loc[early, "image"] = ""
        table["aside"] = np.where(early, options.onset == "message", table.get("aside", False))


def _readers(gaze: Gaze, path: Path, given: str | None) -> pd.Series | str:
    own = gaze.table["reader"]
    if given:
        if len(names := {text_key(name): name for name in own.unique() if name}) > 1:
            raise GazeError(f"{path} holds several readers ({listing(names.values())}). Leave out the reader's name.")
        return given.strip()
    readers = own.mask(own == "", gaze.readers)
    if readers.eq("").any():
        raise GazeError(f"{path} does not name every reader. Give --reader NAME, or --pattern with {{reader}}.")
    return readers


def _own_names(gaze: Gaze, path: Path, options: Options, pictures: Pictures) -> pd.DataFrame | None:
    """`image` and `trial` for each row as the export names them, by marks, by its own column or by a variable."""
    table, wanted = gaze.table, options.image_column
    marks = gaze.events() if gaze.events else None
    offered = [name for name in table if name.startswith(VARIABLE)]
    if marks is not None and len(marks):
        names = marked_names(marks, pictures)
        offered += list(names)
        if column := _naming_variable(names, wanted, path, pictures):
            _need_clock(gaze, path)
            is_image = names[column].map(lambda name: pictures.has(name) or looks_like_image(name))
            if len(others := names[column][~is_image & names[column].ne("")].unique()):
                log.info("%s: these marks name no image: %s.", path, listing(others))
            aside = is_image | names[column].map(lambda name: is_other_screen(name) or pictures.is_ignored(name))
            return shown_by_marks(table, marks.assign(image=names[column].where(is_image, ""), aside=aside))
    if not wanted and table["image"].ne("").any():
        return _names_in(table["image"], pictures, gaze.whole_names).assign(trial=table["trial"])
    if column := _naming_variable(table[[name for name in offered if name in table]], wanted, path, pictures):
        shown = _names_in(table[column].mask(is_missing(table[column]), ""), pictures)
        return shown.assign(trial=runs(join(table["trial"], shown["image"])))
    if wanted:
        choice = listing((name.removeprefix(VARIABLE) for name in offered), shown=20) or "none"
        raise GazeError(f"{path} has no variable '{wanted}' for --image_column. It has: {choice}.")
    return None


def _names_in(cells: pd.Series, pictures: Pictures, whole: Mapping[str, str] = {}) -> pd.DataFrame:
    """The `image` that each cell names. A page of HTML without one is `aside`."""
    codes, texts = pd.factorize(cells)
    bare = (text if pictures.has(text) else "" if text.lower() in MISSING else whole.get(text, text) for text in texts)
    names = [pictures.name_in(text) for text in bare]
    found = pd.DataFrame({"image": pd.array(names, dtype="str"), "aside": [is_markup(text) for text in texts]})
    return found.iloc[codes].set_axis(cells.index)


def _by_messages(gaze: Gaze, pictures: Pictures) -> pd.DataFrame | None:
    """Free text counts only if it names one of the folder's images."""
    assert gaze.messages
    shown = gaze.messages(cache(partial(shown_name, pictures=pictures)))
    return shown if shown is not None and any(map(pictures.has, shown["image"].unique())) else None


def _naming_variable(variables: pd.DataFrame, wanted: str | None, path: Path, pictures: Pictures) -> str | None:
    """The variable that names the images. Plain numbers are not taken unasked: trial 1 need not show 1.png."""
    if wanted:
        return next((name for name in variables if header_key(name) == header_key(VARIABLE + wanted)), None)
    matched, likely = {}, []
    for column in variables:
        values = [value for value in variables[column].unique() if not value.replace(".", "").isdecimal()]
        names = {value: pictures.name_in(value) for value in values}
        if found := {value: pictures.resolve(name, path) for value, name in names.items() if pictures.has(name)}:
            matched[column] = variables[column].map(found).fillna("")
        elif any(map(looks_like_image, names.values())):
            likely.append(column)
    if any(not images.equals(next(iter(matched.values()))) for images in matched.values()):
        choice = listing(name.removeprefix(VARIABLE) for name in matched)
        raise GazeError(f"{path}: each of {choice} names images. Choose one with --image_column.")
    return next(iter([*matched, *likely]), None)


def _one_image(
    table: pd.DataFrame, own: pd.DataFrame | None, name: str, path: Path, pictures: Pictures
) -> pd.DataFrame:
    image = pictures.resolve(name, path)
    if own is None:
        return table[["trial"]].assign(image=image)
    names = [name for name in own["image"].unique() if name and not pictures.is_ignored(name)]
    if len(names) > 1:
        raise GazeError(
            f"{path} holds several images ({listing(names)}), so one name cannot stand for them. Leave it out, and "
            "give --names if the files under images/ are called otherwise."
        )
    return own.assign(image=own["image"].isin(names).map({True: image, False: ""}))


def _from_path(gaze: Gaze, path: Path, pictures: Pictures) -> str:
    """A surface, file or folder named after an image. A bare number there is as likely a reader's or an export's."""
    names = [name for name in (path.stem, path.absolute().parent.name) if not name.isdecimal()]
    if name := next(filter(pictures.has, [gaze.surface, *names]), None):
        return name
    marks = gaze.events() if gaze.events else None
    columns = [*gaze.table, *(() if marks is None else marks)]
    variables = [name.removeprefix(VARIABLE) for name in columns if name.startswith(VARIABLE)]
    column = f"--image_column with one of {listing(variables, shown=12)}, " if variables else ""
    raise GazeError(
        f"{path} does not say which of the images was shown. Give --image NAME, {column}--pattern with {{image}}, or "
        "--times with a table of start, end and image."
    )


def _need_clock(gaze: Gaze, path: Path) -> None:
    if gaze.clock_fault or gaze.table["start_ms"].isna().all():
        raise GazeError(f"{path} cannot be cut by time: {gaze.clock_fault or 'it has no start times'}.")
