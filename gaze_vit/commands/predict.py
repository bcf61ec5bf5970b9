"""Print a model's probabilities for images, as CSV.

A file that cannot be read is named on stderr, the others are still scored, and the exit status is 1.
"""

import argparse
import sys

from gaze_core.errors import GazeError
from gaze_vit.commands import add_use_cpu


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, or its id on the Hub")
    parser.add_argument("images", metavar="IMAGE_OR_FOLDER", nargs="+", help="files, folders or data folders")
    add_use_cpu(parser)


def run(args: argparse.Namespace) -> None:
    from gaze_core.data.tables import spreadsheet_text
    from gaze_vit.prediction.inputs import flattened

    paths = flattened(args.images)

    from gaze_vit.prediction.predicting import predict

    table = predict(args.model, paths, use_cpu=args.use_cpu)
    sys.stdout.write(spreadsheet_text(table))
    if unreadable := table.attrs["unreadable"]:
        raise GazeError(
            f"{len(unreadable)} of {len(unreadable) + len(table)} files could not be read, as listed above."
        )
