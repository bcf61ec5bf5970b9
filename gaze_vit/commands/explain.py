"""Show what a model used on each image, beside the readers' gaze.

It writes report.html, one file that works offline and holds the images, and its tables as CSV.
"""

import argparse
from pathlib import Path

from gaze_vit.commands import add_use_cpu
from gaze_vit.explanation.catalogue import FAITHFULNESS_IMAGES, FIGURE_FORMATS, MAPS, PARTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, or its id on the Hub")
    parser.add_argument("images", metavar="IMAGE_OR_FOLDER", nargs="+", help="files, folders or data folders")
    parser.add_argument("--output_dir", metavar="OUT", required=True, help="an earlier explanation there is replaced")
    parser.add_argument("--map", choices=MAPS, help="the map to show first (default: the most faithful that applies)")
    parser.add_argument("--part", choices=PARTS, help="only this part of the model's own run; new is outside it")
    parser.add_argument("--limit", type=int, metavar="N", help="at most N images, drawn evenly from the labels")
    parser.add_argument(
        "--faithfulness",
        type=int,
        nargs="?",
        const=FAITHFULNESS_IMAGES,
        default=0,
        metavar="N",
        help="test each map by deletion and insertion on N images (without N: %(const)s)",
    )
    parser.add_argument("--figures", choices=FIGURE_FORMATS, help="also write every figure for print, in this format")
    parser.add_argument("--bf16", action="store_true", help="faster, but moves the probabilities a little")
    add_use_cpu(parser)


def run(args: argparse.Namespace) -> None:
    from gaze_vit.explanation import explain
    from gaze_vit.explanation.outputs import REPORT

    flags = ("output_dir", "map", "part", "limit", "faithfulness", "figures", "bf16", "use_cpu")
    found = explain(args.model, args.images, **{flag: getattr(args, flag) for flag in flags})
    if found.faithfulness is not None:
        print(found.faithfulness.reset_index().to_string(index=False, float_format="{:.3f}".format, na_rep="–"))
    print(f"Wrote {Path(args.output_dir) / REPORT}. Images: {len(found)}. Map: {found[0].map_name}.")
