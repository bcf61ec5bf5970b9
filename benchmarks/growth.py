"""Every command on 20, 185 and 2,000 synthetic reports: its seconds, and its peak memory without mapped files.

python benchmarks/growth.py [--reports 20 185 2000] [--size 500x250]

The models are tiny, so that the figures show what grows around them. Each command runs in a fresh process. "Call" is
the time in Python once the libraries are imported, and "command" is the whole process.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from timing import TINY, isolated, random_vit, scratch

CHILD = """
import importlib, sys, time
importlib.import_module(sys.argv[1])
from gaze_vit.cli import main
started = time.perf_counter()
if sys.argv[2] == "load":
    sys.modules[sys.argv[1]].load_data("data")
elif main(sys.argv[2:]):
    sys.exit(1)
print(time.perf_counter() - started)
"""
FIT = "--recipes oga-fast --gaze own none --folds 2 --repeats 1 --model_name_or_path ../tiny --num_train_epochs 1"
COLUMNS = (
    "image=image reader=reader x=x y=y duration=duration_ms --units image_fraction --origin top-left --time_unit ms"
)
COMMANDS = (
    ("gaze_core.synthetic", "synth data --reports {reports} --size {size}"),
    ("gaze_core.trackers.importing", f"import data/fixations.csv --data lab --columns {COLUMNS}"),
    ("gaze_vit.checking", "check data --output_dir checked"),
    ("gaze_core.data.builder", "load"),
    (
        "gaze_vit.training",
        "train --recipe oga-fast --data data --output_dir model --model_name_or_path ../tiny --num_train_epochs 1",
    ),
    ("gaze_vit.studies.conduct", f"study --data data --output_dir compared {FIT}"),
    ("gaze_vit.prediction", "predict model data"),
    ("gaze_vit.explanation.running", "explain model data --part test --output_dir explained"),
    ("gaze_core.hub.data_upload", "push data lab/reports --dry_run --output_dir sent"),
)


def measure(module: str, words: list[str], folder: Path) -> str:
    started, peak = time.perf_counter(), 0
    with (folder / "output").open("w+") as output:
        child = psutil.Popen(
            [sys.executable, "-c", CHILD, module, *words], cwd=folder, stdout=output, stderr=subprocess.STDOUT
        )
        while child.poll() is None:
            memory = child.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.05)
    lines = (folder / "output").read_text().splitlines()
    if child.returncode:
        raise SystemExit("\n".join([f"{' '.join(words)} failed:", *lines[-20:]]))
    return f"call {float(lines[-1]):7.1f} s  command {time.perf_counter() - started:7.1f} s  {peak / 1e9:5.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reports", nargs="+", type=int, default=[20, 185, 2000])
    parser.add_argument("--size", default="500x250")
    args = parser.parse_args()
    with scratch() as home:
        isolated(random_vit, home / "tiny", TINY)
        for reports in args.reports:
            folder = home / str(reports)
            (folder / "lab").mkdir(parents=True)
            (folder / "lab" / "images").symlink_to(folder / "data" / "images")
            os.environ["GAZE_VIT_CACHE"] = str(folder / "cache")
            for module, line in COMMANDS:
                words = line.format(reports=reports, size=args.size).split()
                print(f"{reports:5} reports  {words[0]:8} {measure(module, words, folder)}", flush=True)


if __name__ == "__main__":
    main()
