"""Eye tracking in BIDS. Its tables have no header row, so their names and JSON sidecars say what they hold."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import VARIABLE, Format, Gaze
from gaze_core.trackers.lost import lost_rows
from gaze_core.trackers.options import MILLISECONDS

_NAME = re.compile(r"(.+)_physio(?:events)?(\.tsv(?:\.gz)?)")
_MILLISECONDS = MILLISECONDS | {"µs": 0.001, "μs": 0.001}
_PIXELS = ("pixel", "pixels", "px")


def read(export: Export) -> Gaze:
    """Average the samples within each listed fixation. Without such a list, hand the samples on."""
    run, suffix = _NAME.findall(export.path.name)[0]
    path = export.path.with_name(f"{run}_physio{suffix}")
    about = _sidecar(path, run, "physio")
    if about.get("SampleCoordinateSystem") != "gaze-on-screen" or _units(about, "x_coordinate") not in _PIXELS:
        raise GazeError(f"{path}: only gaze-on-screen in pixels can be placed. Check the file's JSON sidecar.")
    samples = _read(path, about).table(numbers={"time": "timestamp", "x": "x_coordinate", "y": "y_coordinate"})
    clock_ms = _MILLISECONDS.get(_units(about, "timestamp"))
    if clock_ms is None:
        raise GazeError(f"{path}: its sidecar gives no Units for timestamp. Add s or ms.")
    samples["start_ms"] = (samples["time"] * clock_ms).round(6)
    table = _fixations(export.path.with_name(f"{run}_physioevents{suffix}"), run, samples, clock_ms)
    zero_ms = samples["start_ms"].min() - 1000 * float(about.get("StartTime", 0))
    screen = _sidecar(path, run, "events").get("StimulusPresentation", {})
    listed, table = table is not None, samples if table is None else table
    if len(resolution := screen.get("ScreenResolution", ())) == 2:
        table["screen_width"], table["screen_height"] = resolution
    origin = "-".join(screen.get("ScreenOrigin", ()))
    if origin not in ("top-left", "top-right", "bottom-left", "bottom-right"):
        raise GazeError(
            f"{path}: its _events.json must give StimulusPresentation.ScreenOrigin as a corner, such as "
            '["top", "left"]. Add it.'
        )
    subject = re.match(r"sub-[^_]+", run)
    return Gaze(
        table,
        "screen_px",
        origin=origin,
        samples=not listed,
        clock_ms=clock_ms,
        events=lambda: _trials(export, run, zero_ms, samples["start_ms"].max()),
        readers=subject[0] if subject else "",
    )


def _units(sidecar: dict[str, Any], column: str) -> str:
    return str(sidecar.get(column, {}).get("Units", ""))


def _sidecar(path: Path, run: str, kind: str) -> dict[str, Any]:
    """Merge the JSON files whose entities are all the run's, from the data set's root down."""
    merged: dict[str, Any] = {}
    for folder in reversed(path.absolute().parents[:4]):
        for file in sorted(folder.glob(f"*{kind}.json"), key=lambda file: len(file.name)):
            if set(file.stem.split("_")) <= {*run.split("_"), kind}:
                try:
                    merged |= json.loads(file.read_bytes())
                except ValueError as error:
                    raise GazeError(f"{file} is not valid JSON ({error}). Correct it.") from None
    return merged


def _read(path: Path, sidecar: dict[str, Any]) -> Export:
    if "Columns" not in sidecar:
        raise GazeError(f"{path} has no JSON sidecar that lists its Columns. Keep it within its BIDS data set.")
    return Export(path, columns=sidecar["Columns"])


def _fixations(path: Path, run: str, samples: pd.DataFrame, clock_ms: float) -> pd.DataFrame | None:
    about = _sidecar(path, run, "physioevents")
    if not path.exists() or not {"duration", "trial_type"} <= set(about.get("Columns", ("duration", "trial_type"))):
        return None
    events = _read(path, about).table(text={"kind": "trial_type"}, numbers={"onset": "onset", "length": "duration"})
    events = events[events["kind"].str.casefold() == "fixation"].dropna()
    if events.empty:
        return None
    by_row = about.get("OnsetSource", "n/a") == "n/a"
    rows = np.arange(len(samples))
    start = np.interp(events["onset"], rows, samples["start_ms"]) if by_row else events["onset"].to_numpy() * clock_ms
    # Data sets give durations in seconds or milliseconds, often without saying. No typical fixation lasts 20 of either.
    unit = _MILLISECONDS.get(_units(about, "duration"), 1000.0 if events["length"].median() < 20 else 1.0)
    duration = events["length"].to_numpy() * unit
    seen = samples[~lost_rows(Gaze(samples, "screen_px", samples=True))].sort_values("start_ms")
    first, last = np.searchsorted(seen["start_ms"], np.round([start, start + duration], 6))
    totals = np.vstack([[0, 0], seen[["x", "y"]].to_numpy().cumsum(axis=0)])
    x, y = (totals[last] - totals[first]).T / np.where(last > first, last - first, np.nan)
    return pd.DataFrame({"start_ms": start, "duration_ms": duration, "x": x, "y": y})


def _trials(export: Export, run: str, zero_ms: float, last_ms: float) -> pd.DataFrame | None:
    name = re.sub(r"_recording-[^_]+", "", run) + "_events.tsv"
    file = export.neighbour(name, header=("onset", "duration"))
    if file is None:
        return None
    variables = {VARIABLE + name: name for name in file.other_columns("onset", "duration")}
    rows = file.table(text=variables, numbers={"onset": "onset", "length": "duration"})
    # Onsets count from the start of the run, unless the sidecar puts them on the samples' clock.
    start = rows["onset"] * 1000
    on_clock = _sidecar(export.path, run, "events").get("OnsetSource") == "timestamp"
    if not (on_clock and start.between(zero_ms, last_ms).any()):
        start += zero_ms
    return rows.assign(start_ms=start, end_ms=(start + rows["length"] * 1000).where(rows["length"] > 0))


def _is_eye_tracking(export: Export) -> bool:
    match = _NAME.fullmatch(export.path.name)
    return bool(
        match and ("_recording-eye" in match[1] or _sidecar(export.path, match[1], "physio").get("RecordedEye"))
    )


FORMATS = [Format("BIDS", (), read, test=_is_eye_tracking, twins=r"_recording-[^_]+_physio(events)?")]
