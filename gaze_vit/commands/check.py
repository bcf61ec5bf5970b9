"""Say what a data folder holds and what is wrong with it, and draw its gaze over its images.

The exit status is 1 if the folder has a fault that would stop training. The page is written all the same.
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DIR", help="a data folder")
    parser.add_argument("--output_dir", metavar="OUT", help="where report.html goes (default: DIR/check)")
    parser.add_argument("--positive_label", metavar="NAME", help="which of two classes is the positive one")
    parser.add_argument(
        "--max_images", type=int, default=200, metavar="N", help="draw scanpaths on at most N images (default: 200)"
    )


def run(args: argparse.Namespace) -> int:
    from gaze_vit.checking import check

    result = check(args.data, args.output_dir, args.positive_label, args.max_images)
    print(result)
    return 0 if result.ok else 1
