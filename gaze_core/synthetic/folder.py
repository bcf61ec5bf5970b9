"""Writes a synthetic cohort as a data folder."""

import json
import logging
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.files import write_file
from gaze_core.outputs import OutputFolder
from gaze_core.synthetic.cohort import Eye, draw_cohort
from gaze_core.synthetic.layout import regions
from gaze_core.synthetic.readers import simulate_readers
from gaze_core.synthetic.report import draw_report

MIN_REPORTS, MAX_REPORTS = 6, 10_000
MIN_SIDE_PX, MAX_SIDE_PX = 32, 8192

log = logging.getLogger(__name__)


def synthesize(folder: str | Path, reports: int = 185, size: tuple[int, int] = (5375, 2680), seed: int = 0) -> Path:
    """Fill a new or empty `folder` with synthetic reports of `size` = (width, height) pixels, and return its path.

    The tables depend on `reports` and `seed` alone. labels.csv comes last, so an unfinished folder never loads.
    """
    output = OutputFolder(folder, flag="The folder")
    _check_settings(reports, size, seed)
    try:
        with output.held():
            output.require_empty()
            _write(output.path, reports, size, seed)
    except OSError as error:
        raise GazeError(f"Cannot write {folder}: {error.strerror or error}. Name another folder.") from error
    return output.path


def _check_settings(reports: int, size: tuple[int, int], seed: int) -> None:
    if not MIN_REPORTS <= reports <= MAX_REPORTS:
        raise GazeError(f"--reports is {reports}. Give a number from {MIN_REPORTS} to {MAX_REPORTS}.")
    if not MIN_SIDE_PX <= min(size) <= max(size) <= MAX_SIDE_PX:
        raise GazeError(f"--size is {size[0]}x{size[1]}. Give sides from {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels.")
    if seed < 0:
        raise GazeError(f"--seed is {seed}. Give 0 or more.")


def _write(folder: Path, reports: int, size: tuple[int, int], seed: int) -> None:
    cohort_rng, reader_rng = np.random.default_rng(seed).spawn(2)
    eyes = draw_cohort(reports, cohort_rng)
    labels = [(eye.image, eye.label, eye.patient, eye.side, eye.severity) for eye in eyes]
    tables = simulate_readers(eyes, reader_rng) | {
        "regions": pd.DataFrame(regions()),
        "labels": pd.DataFrame(labels, columns=["image", "label", "patient", "eye", "severity"]),
    }
    settings = {"reports": int(reports), "size": [int(side) for side in size], "seed": int(seed)}
    texts = {"synthetic.json": json.dumps(settings) + "\n"}
    texts |= {f"{name}.csv": table.to_csv(index=False, lineterminator="\n") for name, table in tables.items()}
    (folder / "images").mkdir()
    try:
        _write_images(folder / "images", eyes, size)
        for name, text in texts.items():
            write_file(folder / name, text)
    except BaseException:
        for name in reversed(texts):
            (folder / name).unlink(missing_ok=True)
        shutil.rmtree(folder / "images")
        raise


def _write_images(folder: Path, eyes: list[Eye], size: tuple[int, int]) -> None:
    def save(eye: Eye) -> None:
        draw_report(eye, size).save(folder / eye.image, compress_level=2)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for done, _ in enumerate(pool.map(save, eyes), 1):
            if done % 50 == 0 or done == len(eyes):
                log.info("Drew %d of %d synthetic reports", done, len(eyes))
