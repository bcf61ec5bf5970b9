"""Show everything on synthetic reports: training, attention beside gaze, FOI-ViT and a small study."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output_dir", metavar="OUT", help="a new or empty folder (default: a new gaze-vit-demo)")


def run(args: argparse.Namespace) -> None:
    from gaze_vit.demo import demo

    demo(args.output_dir)
