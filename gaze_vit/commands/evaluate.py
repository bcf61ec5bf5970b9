"""Score a saved model on other labelled data."""

import argparse

from gaze_vit.commands import add_use_cpu


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, or its id on the Hub")
    parser.add_argument("--data", metavar="DIR", required=True, help="a data folder, or a data set's id on the Hub")
    parser.add_argument(
        "--include_seen", action="store_true", help="also score the images and patient ids that training saw"
    )
    add_use_cpu(parser)


def run(args: argparse.Namespace) -> None:
    from gaze_core.locating import locate

    folder = locate(args.data)

    from gaze_vit.prediction.evaluating import evaluate
    from gaze_vit.prediction.scoring import summary

    print(summary(evaluate(args.model, folder, args.include_seen, args.use_cpu)))
