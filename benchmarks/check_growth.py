"""How the time, memory and page of `gaze-vit check` grow from 500 to 2,000 synthetic reports of 1000x500 pixels.

Each report gets three readings. Name a folder to keep the reports in, or they are drawn anew each time.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.synthetic import synthesize

COUNTS = (500, 1000, 2000)


def write_part(source: Path, folder: Path, reports: int) -> int:
    """A data folder of the first `reports`, with the simulated readings reused in turn. Returns the fixations."""
    (folder / "images").mkdir(parents=True)
    labels = pd.read_csv(source / "labels.csv")[:reports]
    for name in labels["image"]:
        (folder / "images" / name).symlink_to(source / "images" / name)
    (folder / "regions.csv").symlink_to(source / "regions.csv")
    labels.to_csv(folder / "labels.csv", index=False)
    gaze = pd.read_csv(source / "fixations.csv")
    readings = list(gaze.groupby(["image", "reader"]).indices.values())
    chosen = [readings[n % len(readings)] for n in range(3 * reports)]
    number = np.repeat(range(len(chosen)), [len(rows) for rows in chosen])
    gaze = gaze.iloc[np.concatenate(chosen)].assign(image=labels["image"].to_numpy()[number // 3], trial=number)
    gaze.to_csv(folder / "fixations.csv", index=False)
    return len(gaze)


def run_check(folder: Path) -> tuple[float, float]:
    """Seconds and peak MB."""
    start, environment = time.perf_counter(), os.environ | {"GAZE_VIT_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "gaze_vit", "check", str(folder)]
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The check of {folder} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/source").absolute()
        if not source.exists():
            synthesize(source, COUNTS[-1], (1000, 500))
        rows = {}
        for reports in COUNTS:
            folder = Path(scratch, str(reports))
            fixations = write_part(source, folder, reports)
            (first_s, peak_mb), (again_s, _) = run_check(folder), run_check(folder)
            page_mb = (folder / "check" / "report.html").stat().st_size / 2**20
            rows[f"{reports} reports"] = (fixations, first_s, again_s, peak_mb, page_mb)
    table = pd.DataFrame(rows, index=["fixations", "first run, s", "cached, s", "peak, MB", "page, MB"])
    print(table.assign(ratio=table.iloc[:, -1] / table.iloc[:, 0]).round(1))


if __name__ == "__main__":
    main()
