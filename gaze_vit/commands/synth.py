"""Write a data folder of synthetic OCT reports with simulated gaze."""

import argparse
import re

from gaze_core.errors import GazeError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a new or empty folder")
    parser.add_argument("--reports", type=int, default=185, help="how many reports (default: %(default)s)")
    parser.add_argument("--size", default="5375x2680", help="width x height in pixels (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="decides the cohort and its gaze (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    from gaze_core.synthetic import synthesize

    sides = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", args.size)
    if not sides:
        raise GazeError(f"--size is {args.size!r}. Give the width and height in pixels, such as 1000x500.")
    folder = synthesize(args.folder, args.reports, (int(sides[1]), int(sides[2])), args.seed)
    print(f"Wrote {args.reports} synthetic reports to {folder}")
