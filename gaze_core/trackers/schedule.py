"""Which image was on the screen when: from the user's table of times, or from marks in the recording."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.data.labels import name_key
from gaze_core.data.names import spaced, text_key
from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import VARIABLE, Gaze
from gaze_core.trackers.mentions import looks_like_image
from gaze_core.trackers.options import MILLISECONDS
from gaze_core.trackers.pictures import Pictures

EPOCH_MS = 1e12
"""A time above this is a date, and so is on the same clock in every recording."""
_BEGIN, _END = "start|begin|onset|on|show|enter", "end|stop|offset|off|hide|exit"
_AFFIX = re.compile(rf"(?i)^(?:{_BEGIN}|{_END})[\W_]+|[\W_]+(?:{_BEGIN}|{_END})$")
_CLOSING = re.compile(rf"(?i)^(?:{_END})(?:[\W_]|$)|[\W_](?:{_END})$")
_AFTERWARDS = re.compile(
    rf"(?<![a-z])(?:{_END}|clear|remove|finish|respon|rating|answer|feedback|preload)(?:e?d|se)?(?![a-z])"
)
_OTHER_SCREEN = re.compile(
    r"(?i)rating|respon|question|answer|feedback|cross|fixation|blank|mask|instruct|calib|valid|drift|practi|pause"
    r"|break|rest|\b(?:iti|isi)\b|^recording\.|experiment"
)


def showing_at(table: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """The `image` and `trial` of the span (`start_ms`, `end_ms`, `image`) that holds each fixation's middle."""
    spans = spans.sort_values("start_ms", kind="stable")
    middle = (table["start_ms"] + table["duration_ms"].fillna(0) / 2).to_numpy()
    number = np.searchsorted(spans["start_ms"], middle, side="right")
    number[~(middle < np.append(-np.inf, spans["end_ms"])[number])] = 0
    images = np.array(["", *spans["image"]], dtype=object)
    return pd.DataFrame({"image": images[number], "trial": number}, index=table.index).astype("str")


def shown_name(text: str, pictures: Pictures) -> str | None:
    """The image that a mark or message puts on the screen: "" if it ends a showing, and None if it names no image."""
    name = pictures.name_in(text, True)
    if not pictures.has(name) and pictures.has(rest := _AFFIX.sub("", text)):
        name = rest
    if not pictures.has(name) and looks_like_image(rest := _AFFIX.sub("", name)):
        name = rest
    if not (pictures.has(name) or looks_like_image(name)):
        return None
    # A path may hold any word, and a message's own words stand before it.
    around = text.replace(name, " ") if name != text else "".join(re.findall(r"^[\w-]+\s(?=.*[/\\])", text))
    return "" if _AFTERWARDS.search(spaced(around).lower()) else name


def marked_names(marks: pd.DataFrame, pictures: Pictures) -> pd.DataFrame:
    """The marks' variables without the words around an image's name, and empty where a mark ends a showing."""
    names = marks[[name for name in marks if name.startswith(VARIABLE)]].astype("str").fillna("")

    def bare(cell: str) -> str:
        name = shown_name(cell, pictures)
        return cell if name is None else name

    closing = names.iloc[:, 0].map(lambda label: bool(_CLOSING.search(label)) and not shown_name(label, pictures))
    return names.map(bare).mask(closing.astype(bool), "", axis=0)


def is_other_screen(label: str) -> bool:
    """Whether a mark that names no image announces something else on the screen, as a key press does not."""
    return not label or bool(_OTHER_SCREEN.search(label))


def shown_by_marks(table: pd.DataFrame, marks: pd.DataFrame) -> pd.DataFrame:
    """`showing_at`, where a mark's `image` stays until its `end_ms` or, without one, until the next mark.

    A row is `aside` if the last mark before it is.
    """
    marks = marks.assign(end_ms=marks.get("end_ms", np.nan), recording=marks.get("recording", ""))
    marks = marks.dropna(subset="start_ms").drop_duplicates(["recording", "start_ms", "image"])
    shown = []
    for recording, rows in table.groupby("recording"):
        own = marks[marks["recording"].isin(["", recording]) | (recording == "")].sort_values(["start_ms", "image"])
        ends = own["end_ms"].fillna(own["start_ms"].shift(-1)).fillna(np.inf)
        last = np.searchsorted(own["start_ms"], rows["start_ms"] + rows["duration_ms"].fillna(0) / 2, side="right")
        showing = showing_at(rows, own.assign(end_ms=ends)[own["image"] != ""])
        shown.append(showing.assign(aside=np.append(False, own["aside"].to_numpy(bool))[last]))
    return pd.concat(shown)


class Times:
    """The user's table of `start`, `end` and `image`, with `reader` or `file` if it covers several recordings."""

    def __init__(self, path: Path, pictures: Pictures, several_exports: bool) -> None:
        self.path, self._several_exports = path, several_exports
        ends = ("", "time", "timestamp")
        spellings = {
            e: "|".join(e + end + unit for end in ends for unit in ("", *MILLISECONDS)) for e in ("start", "end")
        }
        file = Export(path).expect(*spellings.values(), "image")
        rows = file.table({name: name for name in ("image", "reader", "file")}, spellings, optional={"reader", "file"})
        if rows.empty:
            raise GazeError(f"{path} has no rows under its header. Add a row for each time that an image was shown.")
        units = {
            edge: re.sub(r"start|end|time(stamp)?|[\W_]", "", file.column(spellings[edge]).lower())
            for edge in spellings
        }
        if units["start"] != units["end"]:
            raise GazeError(
                f"{path}: start and end are in different units. Give both the same, such as start_s, end_s."
            )
        if len(wrong := rows.index[~(rows["start"] < rows["end"]) | rows["image"].eq("")]):
            raise GazeError(f"{path}, row {wrong[0]}: it needs an image, a start, and an end after the start.")
        self._unit_ms = MILLISECONDS.get(units["start"])
        names = rows["image"].map(pictures.name_in)
        self._rows = rows.assign(
            image=names.map(pictures.resolve_all(names.unique(), path)),
            reader=rows["reader"].map(name_key),
            file=rows["file"].map(lambda name: text_key(name).replace("\\", "/").removeprefix("./").strip("/")),
        ).drop_duplicates()

    def shown(self, gaze: Gaze, export: Path) -> pd.DataFrame:
        """`showing_at` for an export whose readers are known."""
        table, rows = gaze.table, self._rows
        own = "/" + text_key(export.absolute().as_posix()) + "/"
        rows = rows[[not name or f"/{name}/" in own for name in rows["file"]]]
        unit_ms = self._unit_ms or gaze.clock_ms
        rows = rows.assign(start_ms=rows["start"] * unit_ms, end_ms=rows["end"] * unit_ms)
        shown = []
        for reader, fixations in table.groupby("reader"):
            spans = rows[rows["reader"].isin(["", name_key(reader)])].sort_values("start_ms")
            if spans.empty:
                raise GazeError(f"{self.path} has no row for {export}, whose reader is '{reader}'. Add its rows.")
            if not fixations["start_ms"].min() > EPOCH_MS:
                self._check_clock(table, fixations, spans, export)
            if len(late := spans.index[spans["start_ms"] < spans["end_ms"].shift() - 1e-3]):
                raise GazeError(
                    f"{self.path}, row {late[0]}: it starts before another image ends. Correct the times or, if the "
                    "rows belong to different recordings, add a column 'file' or 'reader'."
                )
            shown.append(showing_at(fixations, spans))
            if shown[-1]["trial"].eq("0").all():
                first, last = fixations["start_ms"].agg(["min", "max"]) / unit_ms
                raise GazeError(
                    f"{self.path}: no row covers a fixation of {export}, whose clock runs from {first:.10g} to "
                    f"{last:.10g}. Give the times on that clock."
                )
        found = pd.concat(shown)
        return found.assign(aside=found["trial"].ne("0"))

    def _check_clock(self, table: pd.DataFrame, own: pd.DataFrame, spans: pd.DataFrame, export: Path) -> None:
        """Every recording has a clock of its own, so a row must not be applied to two of them."""
        anyone = spans["reader"].eq("")
        if (anyone & (table["reader"].nunique() > 1 or self._several_exports & spans["file"].eq(""))).any():
            raise GazeError(f"{self.path} is used for several recordings. Add a column 'reader' or 'file'.")
        restarts = own.groupby("trial", sort=False)["start_ms"].agg(["min", "max"])
        if own["recording"].nunique() > 1 or (restarts["min"] < restarts["max"].shift()).any():
            raise GazeError(f"{export}: its clock starts again with each trial or recording, so --times cannot cut it.")
