"""The share of a FOI study's time that is spent outside the training steps. The target is under 10%.

    python benchmarks/study_overhead.py

The study trains the paper's FOI-ViT for its 15 epochs on 185 synthetic reports, in 3 folds on one scanpath, with an
empty cache. A step is forward, backward and the optimizer. Everything else is overhead, fetching batches and validating
included. Other flags, such as --num_train_epochs 2, go to the study.
"""

import argparse
import time

import pandas as pd
from timing import scratch

from gaze_core.synthetic import synthesize
from gaze_vit import study
from gaze_vit.methods.foi import FOI
from gaze_vit.recipes.flags import parse_flags

TARGET = 0.10
FITS_OF_A_DEFAULT_STUDY = 25


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--reports", type=int, default=185)
    parser.add_argument("--folds", type=int, default=3)
    args, words = parser.parse_known_args()
    flags = {"scanpath": 0} | parse_flags(words, [FOI])
    with scratch() as folder:
        data = synthesize(folder / "data", args.reports, (1000, 500))
        began = time.perf_counter()
        found = study(data, folder / "study", "foi", folds=args.folds, repeats=1, **flags)
        total = time.perf_counter() - began
        if found.failed:
            raise SystemExit(f"{found.failed} fits failed, so the times mean nothing.")
        fits = pd.read_csv(folder / "study" / "folds.csv").query("recipe == 'foi'")
    in_fits, in_steps, predicting = fits[["seconds", "step_seconds", "prediction_seconds"]].sum()
    once = total - in_fits
    for name, seconds in (
        ("Training steps", in_steps),
        ("Validating each epoch, and predicting", predicting),
        ("The rest of each fit: the new model, Trainer, batches", in_fits - in_steps - predicting),
        ("Once a study: decoding, the estimate, statistics, the page", once),
    ):
        print(f"{name:62} {seconds:6.1f} s {seconds / total:6.1%}")
    print(
        f"Overhead of these {len(fits)} fits: {1 - in_steps / total:.1%} of {total:.0f} s (target under {TARGET:.0%})"
    )
    scale = FITS_OF_A_DEFAULT_STUDY / len(fits)
    projected = 1 - scale * in_steps / (scale * in_fits + once)
    print(f"Projected to the {FITS_OF_A_DEFAULT_STUDY} fits of 5 × 5 folds on one scanpath: {projected:.1%}")


if __name__ == "__main__":
    main()
