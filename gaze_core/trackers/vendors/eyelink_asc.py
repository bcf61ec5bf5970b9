"""SR Research EyeLink, as edf2asc writes it. Positions are screen pixels; messages carry trials and images."""

import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import BOX, NO_IMAGE, VARIABLE, Format, Gaze, NameIn, one_eye
from gaze_core.trackers.mentions import looks_like_image

_NUMBER = r"-?\d+(?:\.\d*)?"
_MESSAGE = re.compile(rf"MSG\s+({_NUMBER})\s+(?:(-?\d+)\s+)?(!V\s+)?(\S+)\s*(.*?)\s*$")
_IMAGE = re.compile(rf"(FILL|CENTER|TOP_LEFT)\s+(.+?)((?:\s+{_NUMBER}){{0,4}})")
_PICTURE, _TEXT = "IMGLOAD", "message"
_COLUMNS = ["block", "eye", "start_ms", "duration_ms", "x", "y"]
_BLANK = {"dropped": NO_IMAGE}
LAST_MOMENT_MS, LAST_FIXATION_MS = 150, 500
"""A first picture this close to the end of recording only describes the trial; the longer, if no fixation follows."""


class _Note(NamedTuple):
    """A message. Its `kind` is a picture, free text, or a variable's column."""

    time: float
    kind: str
    content: Any


@dataclass
class _Trial:
    named: bool = False
    """A TRIALID began it."""
    start_ms: float = np.nan
    stop_ms: float = np.inf
    """When recording stopped."""
    end_ms: float = np.inf
    """When TRIAL_RESULT closed it."""
    recorded: bool = False
    notes: list[_Note] = field(default_factory=list)
    after: list[_Note] = field(default_factory=list)
    """Messages between this trial and the next, which may be about either."""
    rows: array = field(default_factory=lambda: array("d"))
    """Six numbers a fixation: recording block, whether it is the right eye, start, duration, x, y."""

    def claim(self) -> None:
        """The trial goes on, so the messages since its last sign of life were its own."""
        if self.after and self.end_ms == np.inf:
            self.notes += self.after
            self.after = []

    @property
    def times(self) -> np.ndarray:
        """The start and the middle of each row."""
        start, duration = np.asarray(self.rows).reshape(-1, 6)[:, 2:4].T
        return np.array([start, start + np.nan_to_num(duration) / 2])


@dataclass
class _Screen:
    """As DISPLAY_COORDS gives it. Some experiments count from the centre, and then y may point up."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def size(self) -> dict[str, float]:
        return {"screen_width": self.right - self.left + 1, "screen_height": abs(self.bottom - self.top) + 1}

    @property
    def origin(self) -> str:
        up = self.top > self.bottom
        if self.left < 0 and abs(self.left + self.right) <= 2:
            return "center-up" if up else "center-down"
        return "bottom-left" if up else "top-left"


def read(export: Export) -> Gaze:
    """The tracker's own fixations, from one eye. A file that has none is read for its samples."""
    trials, screen = _parse(export, samples=False)
    samples = not any(trial.rows for trial in trials)
    if samples:
        trials, screen = _parse(export, samples=True)
    kinds = dict.fromkeys(note.kind for trial in trials for note in (*trial.notes, *trial.after) if note.kind != _TEXT)
    notes = {kind: _by_trial(trials, partial(_of_kind, kind), export.path) for kind in kinds}
    pictures = notes.pop(_PICTURE, [[] for _ in trials])
    tables = []
    for number in [number for number, trial in enumerate(trials) if trial.rows] or [0]:
        rows = pd.DataFrame(np.asarray(trials[number].rows).reshape(-1, 6), columns=_COLUMNS)
        variables = {kind: own[number][-1].content if own[number] else "" for kind, own in notes.items()}
        rows = rows.assign(eye=np.where(rows["eye"], "R", "L"), **variables)
        tables.append(pd.concat([rows, _on_screen(number, trials[number], pictures[number])], axis=1))
    table = one_eye(pd.concat(tables, ignore_index=True), by=["trial", "block"])
    if "onset" in table:
        table["onset"] = table["onset"].fillna("")
    return Gaze(
        table.assign(**screen.size if screen else {}),
        "screen_px",
        origin=screen.origin if screen else "top-left",
        samples=samples,
        messages=partial(_by_text, trials, table.index, export.path),
        readers=export.path.stem,
    )


def _parse(export: Export, samples: bool) -> tuple[list[_Trial], _Screen | None]:
    trials, block, screen = [trial := _Trial()], 0, None
    for number, line in export.lines():
        if line[0].isdigit() and not samples:
            continue
        cells = line.split() or [""]
        try:
            if line[0].isdigit():
                # With two eyes the left comes first. Where it is lost, the gap ends a fixation as a blink does.
                trial.rows.extend((block, 0, float(cells[0]), np.nan, _position(cells[1]), _position(cells[2])))
                trial.claim()
            elif cells[0] == "EFIX":
                start, _, duration, x, y, _ = map(_position, cells[2:8])
                trial.rows.extend((block, cells[1] == "R", start, duration, x, y))
                trial.claim()
            elif cells[0] == "START":
                # Without trial messages, each recording block is a trial.
                if trial.end_ms < np.inf or not trial.named:
                    trials.append(trial := _Trial(start_ms=float(cells[1])))
                block, trial.recorded, trial.stop_ms = block + 1, True, np.inf
                trial.claim()
            elif cells[0] == "END":
                trial.stop_ms = float(cells[1])
                trial.claim()
            elif cells[0] == ("SAMPLES" if samples else "EVENTS"):
                if "GAZE" not in cells:
                    raise GazeError(f"{export.path} holds no screen positions. Run edf2asc again with `-sg -eg`.")
            elif message := _MESSAGE.match(line):
                time, word, text = float(message[1]) - float(message[2] or 0), message[4], message[5]
                if word == "TRIALID":
                    trials.append(trial := _Trial(True, time, notes=[_Note(time, VARIABLE + word, text)]))
                    trial.notes.append(_Note(time, _TEXT, f"{word} {text}"))
                elif word == "TRIAL_RESULT":
                    trial.claim()
                    trial.end_ms = min(time, trial.end_ms)
                elif word in ("DISPLAY_COORDS", "GAZE_COORDS"):
                    if word == "DISPLAY_COORDS" or not screen:
                        left, top, right, bottom = map(float, re.findall(_NUMBER, text))
                        screen = _Screen(left, top, right, bottom)
                elif note := _note(time, word, text, screen, is_text=not message[3]):
                    waiting = trial.named and not (trial.recorded or trial.rows) and trial.end_ms == np.inf
                    (trial.notes if waiting else trial.after).append(note)
        except GazeError:
            raise
        except (ValueError, IndexError):
            raise GazeError(f"{export.path}, line {number} is cut short or damaged. Run edf2asc again.") from None
    return trials, screen


def _position(cell: str) -> float:
    return np.nan if cell == "." else float(cell)


def _note(time: float, word: str, text: str, screen: _Screen | None, is_text: bool) -> _Note | None:
    """A message that may name or draw the trial's image. `var` is how PyGaze and OpenSesame log a variable."""
    if word in ("TRIAL_VAR", "var") and len(parts := re.split(r"\s*=\s*|\s+", text, maxsplit=1)) == 2:
        return _Note(time, VARIABLE + parts[0], parts[1].strip('"'))
    if word == "CLEAR":
        return _Note(time, _PICTURE, _BLANK)
    if word == "IMGLOAD" and (match := _IMAGE.fullmatch(text)):
        box = dict(zip(BOX, map(float, match[3].split()), strict=False))
        if match[1] == "FILL":
            box = dict(zip(BOX, (0, 0, *screen.size.values()), strict=True)) if screen else {}
        elif screen and screen.origin != "top-left" and "top" in box:
            down = -1 if screen.top > screen.bottom else 1
            box |= {"left": box["left"] - screen.left, "top": (box["top"] - screen.top) * down}
        return _Note(time, _PICTURE, {"image": match[2].strip('"'), "anchor": 0.5 * (match[1] == "CENTER"), **box})
    return _Note(time, _TEXT, f"{word} {text}".strip()) if is_text or word == "TRIAL_VAR_DATA" else None


def _of_kind(kind: str, note: _Note) -> _Note | None:
    return note if note.kind == kind else None


def _by_trial(trials: list[_Trial], pick: Callable[[_Note], _Note | None], path: Path) -> list[list[_Note]]:
    """Each trial's notes of one kind. A script sends those between trials either all before or all after their own."""
    own, after = ([list(filter(None, map(pick, getattr(t, part)))) for t in trials] for part in ("notes", "after"))
    telling = {n: told[-1] for n, notes in enumerate(after) if (told := [x for x in notes if x.content is not _BLANK])}
    gazed = [number for number, trial in enumerate(trials) if trial.rows]
    lead = _notes_lead(trials, telling, gazed, sum(map(bool, own)), path) if telling and gazed else False
    coming: list[_Note] = []
    for number, trial in enumerate(trials):
        has_own = trial.named and any(note.content is not _BLANK for note in own[number])
        if coming and (trial.rows or trial.named):
            own[number], coming = own[number] if has_own else coming + own[number], []
        if lead or (lead is None and number < gazed[0] and not trials[gazed[0]].named):
            coming = after[number] if number in telling else coming + after[number]
        else:
            own[number] += after[number]
    return own


def _notes_lead(
    trials: list[_Trial], telling: dict[int, _Note], gazed: list[int], inside: int, path: Path
) -> bool | None:
    """Whether the notes after trials are about the next one, or None if that does not matter."""
    before_first, after_last = min(telling) < gazed[0], max(telling) >= gazed[-1]
    if before_first != after_last:
        return before_first
    between = {number: note for number, note in telling.items() if gazed[0] <= number < gazed[-1]}
    if not between or inside > len(between):
        return None
    # The first or the last trial was broken off, so only the times can tell.
    ends = [min(trials[number].stop_ms, trials[number].end_ms) for number in between]
    ends = [
        trials[number].times.max(initial=0) if end == np.inf else end for number, end in zip(between, ends, strict=True)
    ]
    times = np.array([note.time for note in between.values()])
    since, until = np.median(times - ends), np.median([trials[number + 1].start_ms for number in between] - times)
    note = next(iter(between.values()))
    if max(since, until) < 4 * min(since, until) and (note.kind == _PICTURE or looks_like_image(note.content)):
        raise GazeError(
            f"{path}: the message at {note.time:.0f} names an image between two trials, and could be about either. "
            "Remove the lines of the trial that was broken off at the file's start or end."
        )
    return bool(4 * until <= since)


def _by_text(trials: list[_Trial], rows: pd.Index, path: Path, name_in: NameIn) -> pd.DataFrame | None:
    def picture(note: _Note) -> _Note | None:
        name = name_in(note.content) if note.kind == _TEXT else None
        return None if name is None else _Note(note.time, _PICTURE, {"image": name} if name else _BLANK)

    if not any(pictures := _by_trial(trials, picture, path)):
        return None
    shown = pd.concat(
        [_on_screen(n, trial, pictures[n]) for n, trial in enumerate(trials) if trial.rows], ignore_index=True
    )
    shown = shown.reindex(rows, columns=["image", "trial", "onset", "dropped"]).astype("str").fillna("")
    return shown.assign(aside=shown["dropped"].ne("")).reset_index(drop=True)


def _on_screen(number: int, trial: _Trial, pictures: list[_Note]) -> pd.DataFrame:
    """For each of the trial's rows, the picture that was up."""
    starts, middles = trial.times
    over = middles > trial.end_ms  # The tracker may go on recording between trials.
    pictures = sorted(pictures, key=lambda note: note.time)
    images = [index for index, note in enumerate(pictures) if note.content is not _BLANK]
    if not images or not trial.rows:
        return pd.DataFrame({"trial": str(number), "dropped": np.where(over, NO_IMAGE, "")})
    first = pictures[images[0]].time
    shown = np.digitize(middles, [note.time for note in pictures]) - 1
    early = shown < images[0]
    left = min(trial.stop_ms, trial.end_ms) - first
    at_the_end = (
        left <= (LAST_MOMENT_MS if (starts > first).any() else LAST_FIXATION_MS) and 2 * left < first - starts[0]
    )
    late = at_the_end or early.all()
    if late:  # The experiment describes the screen only as the trial ends.
        shown[:] = images[-1]
    shown[over], early = len(pictures), early & ~over
    shown[early & (not late)] = images[0]
    table = pd.DataFrame([*(note.content for note in pictures), _BLANK]).iloc[shown].reset_index(drop=True)
    onset = np.where(early, "trial" if late else "message", "")
    return table.assign(trial=[f"{number}.{index}" for index in shown], onset=onset)


FORMATS = [
    Format("EyeLink ASC", (), read, test=lambda export: bool(re.search(r"(?m)\A\*\* |^EFIX\s+[LR]\s", export.head))),
    Format(
        "EyeLink EDF",
        (),
        "is EyeLink's binary format. Convert it with edf2asc, and import the .asc file",
        test=lambda export: export.path.suffix.lower() == ".edf",
    ),
]
