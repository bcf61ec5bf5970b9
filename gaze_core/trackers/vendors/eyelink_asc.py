"""SR Research EyeLink, as edf2asc writes it. Positions are screen pixels; messages carry trials and images."""

import re
from array import array
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import BOX, NO_IMAGE, VARIABLE, Format, Gaze, one_eye

_NUMBER = r"-?\d+(?:\.\d*)?"
_MESSAGE = re.compile(rf"MSG\s+({_NUMBER})\s+(?:(-?\d+)\s+)?(?:!V\s+)?(\S+)\s*(.*?)\s*$")
_IMAGE = re.compile(rf"(FILL|CENTER|TOP_LEFT)\s+(.+?)((?:\s+{_NUMBER}){{0,4}})")


@dataclass
class _Trial:
    number: int
    variables: dict[str, str] = field(default_factory=dict)
    pictures: list[tuple[float, dict[str, Any]]] = field(default_factory=list)
    """What was put on the screen, and when."""
    end_ms: float = np.inf
    rows: array = field(default_factory=lambda: array("d"))
    """Six numbers a fixation: recording block, whether it is the right eye, start, duration, x, y."""


def read(export: Export) -> Gaze:
    """The tracker's own fixations, from one eye. A file that has none is read for its samples."""
    trials, screen = _parse(export, samples=False)
    samples = not any(trial.rows for trial in trials)
    if samples:
        trials, screen = _parse(export, samples=True)
    tables = [_table(trial) for trial in trials if trial.rows] or [_table(_Trial(0))]
    table = one_eye(pd.concat(tables, ignore_index=True), by=["trial", "block"])
    table = table.fillna({name: "" for name in table if name.startswith((VARIABLE, "image", "dropped"))})
    return Gaze(table.assign(**screen), "screen_px", samples=samples, readers=export.path.stem)


def _parse(export: Export, samples: bool) -> tuple[list[_Trial], dict[str, float]]:
    trials, block, ended = [_Trial(0)], 0, False
    screen: dict[str, float] = {}
    for number, line in export.lines():
        if line[0].isdigit() and not samples:
            continue
        cells = line.split() or [""]
        try:
            if line[0].isdigit():
                # With two eyes the left comes first. Where it is lost, the gap ends a fixation as a blink does.
                trials[-1].rows.extend((block, 0, float(cells[0]), np.nan, _position(cells[1]), _position(cells[2])))
            elif cells[0] == "EFIX":
                start, _, duration, x, y, _ = map(_position, cells[2:8])
                trials[-1].rows.extend((block, cells[1] == "R", start, duration, x, y))
            elif cells[0] == "START":
                # Without trial messages, each recording block is a trial.
                if ended or (trials[-1].rows and trials[-1].number <= 0):
                    trials.append(_Trial(-len(trials)))
                block, ended = block + 1, False
            elif cells[0] == ("SAMPLES" if samples else "EVENTS"):
                if "GAZE" not in cells:
                    raise GazeError(f"{export.path} holds no screen positions. Run edf2asc again with `-sg -eg`.")
            elif message := _MESSAGE.match(line):
                time, word, text = float(message[1]) - float(message[2] or 0), message[3], message[4]
                if word == "TRIALID":
                    trials.append(_Trial(len(trials), {"TRIALID": text}))
                    ended = False
                elif word == "TRIAL_RESULT":
                    trials[-1].end_ms, ended = min(time, trials[-1].end_ms), True
                elif word in ("DISPLAY_COORDS", "GAZE_COORDS") and (word == "DISPLAY_COORDS" or not screen):
                    left, top, right, bottom = map(float, re.findall(_NUMBER, text))
                    screen = {"screen_width": right - left + 1, "screen_height": bottom - top + 1}
                else:
                    _note(trials[-1], time, word, text, screen)
        except GazeError:
            raise
        except (ValueError, IndexError):
            raise GazeError(f"{export.path}, line {number} is cut short or damaged. Run edf2asc again.") from None
    return trials, screen


def _position(cell: str) -> float:
    return np.nan if cell == "." else float(cell)


def _note(trial: _Trial, time: float, word: str, text: str, screen: dict[str, float]) -> None:
    """Record a message that Data Viewer would use to name or draw the trial's image."""
    if word == "TRIAL_VAR" and len(parts := text.split(maxsplit=1)) == 2:
        trial.variables[parts[0]] = parts[1].strip('"')
    elif word == "CLEAR" and trial.pictures:
        trial.pictures.append((time, {"dropped": NO_IMAGE}))
    elif word == "IMGLOAD" and (match := _IMAGE.fullmatch(text)):
        box = dict(zip(BOX, map(float, match[3].split()), strict=False))
        if match[1] == "FILL":
            box = dict(zip(BOX, (0, 0, *screen.values()), strict=True)) if screen else {}
        anchor = 0.5 if match[1] == "CENTER" else 0.0
        trial.pictures.append((time, {"image": match[2].strip('"'), "anchor": anchor, **box}))


def _table(trial: _Trial) -> pd.DataFrame:
    columns = ["block", "eye", "start_ms", "duration_ms", "x", "y"]
    table = pd.DataFrame(np.asarray(trial.rows).reshape(-1, 6), columns=columns)
    variables = {VARIABLE + name: value for name, value in trial.variables.items()}
    table = table.assign(eye=np.where(table["eye"], "R", "L"), trial=str(trial.number), **variables)
    middle = (table["start_ms"] + table["duration_ms"].fillna(0) / 2).to_numpy()
    over = middle > trial.end_ms  # The tracker may go on recording between trials.
    if not trial.pictures:
        return table.assign(dropped=np.where(over, NO_IMAGE, ""))
    times, pictures = zip(*sorted(trial.pictures, key=lambda picture: picture[0]), strict=True)
    shown = np.searchsorted(times, middle, side="right")
    if not shown.any():  # Some experiments describe the screen only after the trial.
        shown[:] = max(index for index, picture in enumerate(pictures, 1) if "image" in picture)
    shown[over] = 0
    on_screen = pd.DataFrame([{"dropped": NO_IMAGE}, *pictures]).iloc[shown].reset_index(drop=True)
    return pd.concat([table.assign(trial=[f"{trial.number}.{index}" for index in shown]), on_screen], axis=1)


FORMATS = [
    Format("EyeLink ASC", (), read, test=lambda export: bool(re.search(r"(?m)\A\*\* |^EFIX\s+[LR]\s", export.head))),
    Format(
        "EyeLink EDF",
        (),
        "is EyeLink's binary format. Convert it with edf2asc, and import the .asc file",
        test=lambda export: export.path.suffix.lower() == ".edf",
    ),
]
