"""Time `gaze-vit import` on a synthetic Tobii Pro Lab export, and on a Pupil Core study of many files.

    python benchmarks/import_tobii.py [--megabytes 1024] [--files 560]

The alternative is the pandas script that a lab would write for that one layout, with no checks.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

IMAGES, FIXATIONS_AN_IMAGE, SAMPLES_A_FIXATION = 40, 60, 30
TOBII_COLUMNS = [
    *("Recording timestamp [ms]", "Participant name", "Recording name", "Sensor"),
    *(f"Other measure {number} [DACS mm]" for number in range(80)),
    *("Recording resolution width [px]", "Recording resolution height [px]"),
    *("Presented Stimulus name", "Presented Media name", "Presented Media width [px]", "Presented Media height [px]"),
    *("Presented Media position X [DACS px]", "Presented Media position Y [DACS px]"),
    *("Original Media width [px]", "Original Media height [px]"),
    *("Eye movement type", "Eye movement event duration [ms]", "Eye movement type index"),
    *(f"Fixation point {axis} [{units}]" for units in ("DACS px", "MCS norm") for axis in "XY"),
]
PANDAS_TOBII = """
import sys, pandas as pd
names = {"Presented Media name": "image", "Participant name": "reader", "Eye movement type": "kind",
         "Eye movement type index": "id", "Fixation point X [MCS norm]": "x", "Fixation point Y [MCS norm]": "y",
         "Recording timestamp [ms]": "start_ms", "Eye movement event duration [ms]": "duration_ms"}
rows = pd.read_csv(sys.argv[1], sep="\\t", decimal=",", usecols=list(names)).rename(columns=names)
rows[rows.kind == "Fixation"].dropna().drop_duplicates(["reader", "id"]).to_csv(sys.argv[2])
"""
PANDAS_PUPIL = """
import sys, pathlib, pandas as pd
tables = []
for path in sorted(pathlib.Path(sys.argv[1]).glob("*/*.csv")):
    rows = pd.read_csv(path).groupby("fixation_id").mean()
    tables.append(pd.DataFrame({"image": path.stem, "x": rows.norm_pos_x, "y": 1 - rows.norm_pos_y}))
pd.concat(tables).to_csv(sys.argv[2])
"""


def write_tobii(path: Path, megabytes: int, rng: np.random.Generator) -> None:
    """Whole readers until the size is reached, with decimal commas and some 100 columns as in a default export."""
    others = "\t".join(["-0,0209", "", "257,6", "892"] * 20)
    with path.open("w", encoding="utf-8") as file:
        file.write("\t".join(TOBII_COLUMNS) + "\n")
        for reader in count():
            for index, (u, v) in enumerate(rng.uniform(size=(IMAGES * FIXATIONS_AN_IMAGE, 2))):
                image = f"report_{index // FIXATIONS_AN_IMAGE}"
                row = f"P{reader}\tRec{reader}\tEye Tracker\t{others}\t1920\t1080\t{image}\t{image}.png\t"
                row += "1600\t800\t160\t140\t1600\t800\t"
                position = f"{160 + 1600 * u:.0f}\t{140 + 800 * v:.0f}\t{u:.4f}\t{v:.4f}".replace(".", ",")
                events = [f"Fixation\t240\t{index}\t{position}"] * SAMPLES_A_FIXATION + [
                    f"Saccade\t32\t{index}\t\t\t\t"
                ] * 4
                file.writelines(f"{272 * index + 8 * step}\t{row}{event}\n" for step, event in enumerate(events))
            if file.tell() >= megabytes * 2**20:
                return


def write_pupil(folder: Path, files: int, rng: np.random.Generator) -> None:
    """A file for each reader and image, with six video frames a fixation."""
    for number in range(files):
        ids = np.arange(FIXATIONS_AN_IMAGE).repeat(6)
        x, y = rng.uniform(size=(2, len(ids)))
        columns = {"fixation_id": ids, "start_timestamp": ids / 4, "duration": 200.0, "norm_pos_x": x, "norm_pos_y": y}
        path = folder / f"reader_{number // IMAGES}" / f"report_{number % IMAGES}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(columns).assign(on_surf=True).to_csv(path, index=False)


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(title: str, export: Path, data: Path, script: str, *flags: str) -> None:
    """Run both, and make sure that they found the same positions."""
    (data / "fixations.csv").unlink(missing_ok=True)
    ours = measure("-m", "gaze_vit", "import", export, "--data", data, *flags)
    theirs = measure("-c", script, export, data / "pandas.csv")
    found, reference = (pd.read_csv(data / name)[["x", "y"]] for name in ("fixations.csv", "pandas.csv"))
    np.testing.assert_allclose(found, reference, atol=1e-6)
    print(f"{title}, {len(found):,} fixations")
    print("  gaze-vit import  {:6.1f} s {:6.0f} MB".format(*ours))
    print("  pandas script    {:6.1f} s {:6.0f} MB".format(*theirs), f"({theirs[0] / ours[0]:.2f} times our time)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--files", type=int, default=560)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        data, tobii, pupil = (Path(scratch, name) for name in ("data", "tobii.tsv", "pupil"))
        (data / "images").mkdir(parents=True)
        for number in range(IMAGES):
            Image.new("L", (1600, 800)).save(data / "images" / f"report_{number}.png")
        write_tobii(tobii, args.megabytes, rng)
        compare(f"Tobii Pro Lab, {tobii.stat().st_size >> 20} MB", tobii, data, PANDAS_TOBII)
        write_pupil(pupil, args.files, rng)
        flags = ("--pattern", "{reader}/{image}", "--placement", "fill")
        compare(f"Pupil Core, {args.files} files", pupil, data, PANDAS_PUPIL, *flags)


if __name__ == "__main__":
    main()
