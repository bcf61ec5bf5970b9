"""OGA against the plain recipe on 5375×2680 synthetic reports, all layers trained, batch 8.

python benchmarks/oga_speed.py           a training step in steady state, with evaluation and saving off
python benchmarks/oga_speed.py --whole   a whole fit, from the files to the saved and tested model

All have the paper's ViT-B, except for `oga-fast`, which has its own backbone unless its row says otherwise.
"""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from timing import isolated, scratch, step_clock

from gaze_core.data.folder import read_folder
from gaze_core.data.splits import Split, split_cohort
from gaze_core.synthetic import synthesize

MODEL, BATCH, EPOCHS = "google/vit-base-patch16-224-in21k", 8, 10
FAST = {"recipe": "oga-fast", "model": "facebook/dinov2-small"}


def our_step(data: Path, model: str, steps: int, recipe: str = "oga", **flags: Any) -> float:
    """Seconds an image."""
    from gaze_vit.recipes.recipe import Recipe
    from gaze_vit.training.fitting import fit

    cohort, clock = read_folder(data), step_clock()
    settings = Recipe.load(recipe).with_settings(model_name_or_path=model, max_steps=steps + 1, eval_strategy="no")
    fit(
        settings.with_settings(**flags),
        cohort,
        Split(np.arange(len(cohort)), np.arange(0), np.arange(0)),
        None,
        [clock],
    )
    return clock.median() / BATCH


def plain_step(data: Path, model: str, steps: int, resized: bool = False) -> float:
    from plain import Decoded, plain_trainer

    rows, clock = Decoded(read_folder(data).cases, resized), step_clock()
    trainer = plain_trainer(model, data.with_name("plain"), rows, max_steps=steps + 1, save_strategy="no")
    trainer.add_callback(clock)
    trainer.train()
    return clock.median() / BATCH


def our_fit(data: Path, model: str, recipe: str, **flags: Any) -> float:
    """Seconds, with an empty cache."""
    from gaze_vit.training.running import train

    os.environ["GAZE_VIT_CACHE"] += f"-{os.getpid()}"
    started = time.perf_counter()
    train(recipe, data, data.with_name(f"run-{os.getpid()}"), model_name_or_path=model, **flags)
    return time.perf_counter() - started


def plain_fit(data: Path, model: str) -> float:
    from plain import Decoded, plain_trainer

    cohort = read_folder(data)
    parts = [Decoded(cohort.select(part).cases) for part in vars(split_cohort(cohort)).values()]
    started = time.perf_counter()
    each_epoch = {"eval_strategy": "epoch", "save_strategy": "epoch", "save_total_limit": 1}
    trainer = plain_trainer(model, data.with_name("plain"), *parts[:2], num_train_epochs=EPOCHS, **each_epoch)
    trainer.train()
    trainer.predict(parts[2])
    trainer.save_model()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--reports", type=int, default=48, help="for --whole")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()
    contenders: dict[str, tuple[Any, dict[str, Any]]] = {
        "plain recipe": (plain_step, {"steps": args.steps}),
        "plain recipe, images resized beforehand": (plain_step, {"steps": args.steps, "resized": True}),
        "oga, float32": (our_step, {"steps": args.steps, "bf16": False}),
        "oga --bf16": (our_step, {"steps": args.steps, "bf16": True}),
        "oga-fast on the ViT-B": (our_step, {"steps": args.steps, "recipe": "oga-fast"}),
        "oga-fast": (our_step, {"steps": args.steps, **FAST}),
    }
    if args.whole:
        contenders = {
            f"plain recipe, {EPOCHS} epochs": (plain_fit, {}),
            f"oga, {EPOCHS} epochs": (our_fit, {"recipe": "oga", "num_train_epochs": EPOCHS}),
            "oga-fast": (our_fit, FAST),
            "oga-fast --bf16 false": (our_fit, {**FAST, "bf16": False}),
        }
    with scratch() as folder:
        data = synthesize(folder / "data", args.reports if args.whole else 2 * BATCH)
        found = {name: isolated(work, data, **{"model": args.model} | own) for name, (work, own) in contenders.items()}
    first, second = (seconds for seconds, _ in list(found.values())[:2])
    print(f"{'':42}{'seconds' if args.whole else 's an image':>11}  × first  × second  peak GB")
    for name, (seconds, peak) in found.items():
        print(f"{name:42}{seconds:11.3f}{first / seconds:9.2f}{second / seconds:10.2f}{peak:9.1f}")


if __name__ == "__main__":
    main()
