"""Show everything on synthetic reports: training, attention beside gaze, FOI-ViT and a small study."""

import argparse

from gaze_vit.commands import add_use_cpu


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output_dir", metavar="OUT", help="a new or empty folder (default: a new gaze-vit-demo)")
    add_use_cpu(parser)


def run(args: argparse.Namespace) -> None:
    from gaze_vit.demo import demo

    demo(args.output_dir, use_cpu=args.use_cpu)
