"""Train a model from a recipe and a data folder.

Any other flag overrides the recipe: the method's (--alpha, --model_name_or_path, --trainable_layers, --scanpath),
--gaze, --positive_label, and Trainer's (--num_train_epochs, --learning_rate, --bf16, --use_cpu,
--resume_from_checkpoint).
"""

import argparse
import os
from pathlib import Path

from gaze_core.errors import GazeError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe",
        required=True,
        help="a YAML file, or oga-fast, oga, foi, vit, vit-overlay, resnet or resnet-overlay",
    )
    parser.add_argument("--data", metavar="DIR", help="a data folder, or a data set's id on the Hub")
    parser.add_argument("--output_dir", metavar="OUT", type=Path, help="a new or empty folder for the model")
    parser.add_argument("--synthetic", action="store_true", help="without --data, train on the synthetic set")
    parser.add_argument("--list_flags", action="store_true", help="print every flag of the recipe, and stop")
    parser.set_defaults(flags=[])


def run(args: argparse.Namespace) -> None:
    if not args.list_flags:
        if args.output_dir is None:
            raise GazeError("--output_dir is missing. Name a new folder for the model.")
        if args.data is None and not args.synthetic:
            raise GazeError("--data is missing. Name a data folder, or pass --synthetic.")
        if args.data is not None:
            from gaze_core.locating import locate

            args.data = locate(args.data)
        if not any(word.startswith("--resume") for word in args.flags):
            from gaze_core.runs.folder import Run

            Run(args.output_dir).require_free()  # Before the slow imports.

    from gaze_vit.prediction.scoring import summary
    from gaze_vit.recipes.flags import flags_of, parse_flags
    from gaze_vit.recipes.recipe import Recipe
    from gaze_vit.training.running import train

    recipe = Recipe.load(args.recipe)
    if args.list_flags:
        flags_of(recipe.method_class).print_help()
        return
    results = train(recipe, args.data, args.output_dir, **parse_flags(args.flags, [recipe.method_class]))
    if os.environ.get("RANK", "0") == "0":
        print(summary(results))
