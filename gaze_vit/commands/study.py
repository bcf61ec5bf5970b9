"""Cross-validate recipes on the same folds, and say whether gaze helped.

Any training flag, such as --num_train_epochs 4 or --use_cpu, applies to every recipe that has it. Run the same command
again to resume.
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="DIR", required=True, help="a data folder")
    add("--output_dir", metavar="OUT", required=True, help="a new folder, or an earlier study's")
    add(
        "--recipes",
        nargs="+",
        metavar="RECIPE",
        help="names or files; 'paper' is the paper's table and ablations (default: oga and foi, with their controls)",
    )
    add("--controls", action="store_true", help="add every control of each gaze method in --recipes")
    add("--gaze", nargs="+", metavar="MODE", help="run each gaze method with these of: own none mean shuffled")
    add("--alpha", nargs="+", type=float, metavar="A", help="the values of α to pick from (default: the recipe's)")
    add("--scanpath", nargs="+", type=int, metavar="N", help="the scanpaths to pick from (default: all)")
    add("--folds", type=int, default=5, help="(default: %(default)s)")
    add("--repeats", type=int, default=5, help="(default: %(default)s)")
    add(
        "--protocol",
        choices=("nested", "paper"),
        default="nested",
        help="pick on validation data, or on the test folds as the paper did (default: %(default)s)",
    )
    add("--endpoint", default="auroc", metavar="SCORE", help="the score that the verdict rests on (default: auroc)")
    add("--seed", type=int, default=0, help="decides the folds and each fit's seed (default: %(default)s)")
    add("--keep_weights", action="store_true", help="save every fit's model under OUT/weights")
    add("--dry_run", action="store_true", help="print the plan and the time estimate, and stop")
    parser.set_defaults(flags=[])


def run(args: argparse.Namespace) -> int:
    from gaze_vit.studies.processes import take_own_gpu

    take_own_gpu()  # Before transformers is imported.
    from gaze_vit.recipes.flags import parse_flags
    from gaze_vit.studies.recipes import load_recipes
    from gaze_vit.studies.running import study

    options = {name: value for name, value in vars(args).items() if name not in ("run", "parser", "flags")}
    methods = [recipe.method_class for recipe in load_recipes(args.recipes)]
    found = study(**options, **parse_flags(args.flags, methods))
    if found is None:
        return 0
    print(f"{found}\nWrote {found.page}")
    return int(found.failed > 0)
