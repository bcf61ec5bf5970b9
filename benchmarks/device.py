"""Check this machine's device against the CPU, then time it against the plain recipes. Nothing is downloaded.

pip install -e ".[bench]"
python benchmarks/device.py [--steps 20] [--tiny]

Without a GPU it compares the CPU with itself, which checks only this script.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from foi_speed import peer
from oga_speed import our_step, plain_step
from timing import TINY, isolated, random_vit, scratch, step_clock

from gaze_core.data.folder import read_folder
from gaze_core.data.splits import Split
from gaze_core.synthetic import synthesize

STILL = {"jitter": False, "receptive_field": False, "hidden_dropout_prob": 0.0, "embedding_dropout_prob": 0.0}
TOLERANCES = {"float32": 2e-3, "bf16": 5e-2}


def fitted(data: Path, recipe: str, callbacks: Any = (), **flags: Any) -> Any:
    from gaze_vit.recipes.recipe import Recipe
    from gaze_vit.training.fitting import fit

    cohort = read_folder(data)
    split = Split(np.arange(len(cohort) - 8), np.arange(0), np.arange(len(cohort) - 8, len(cohort)))
    return fit(Recipe.load(recipe).with_settings(eval_strategy="no", **flags), cohort, split, None, callbacks)


def probabilities(data: Path, recipe: str, **flags: Any) -> np.ndarray:
    """After three steps of SGD, whose results move as little as its gradients do."""
    return fitted(data, recipe, max_steps=3, optim="sgd", learning_rate=1e-3, **flags).test_probabilities


def foi_step(data: Path, steps: int, **flags: Any) -> float:
    clock = step_clock()
    trainer = fitted(data, "foi", [clock], max_steps=steps + 1, **flags).trainer
    return clock.median() / trainer.args.train_batch_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--tiny", action="store_true", help="tiny models, to try the script")
    args = parser.parse_args()
    shape, agrees = TINY if args.tiny else {}, True
    with scratch() as folder:
        data, model = synthesize(folder / "data", 48, (1000, 500)), str(folder / "model")
        isolated(random_vit, Path(model), shape)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        print("Device:", torch.cuda.get_device_name() if device == "cuda" else "the CPU (no GPU was found)")
        for recipe, flags in (("oga", {"model_name_or_path": model}), ("foi", shape | STILL)):
            expected = isolated(probabilities, data, recipe, use_cpu=True, bf16=False, **flags)[0]
            for precision, tolerance in TOLERANCES.items():
                found = isolated(probabilities, data, recipe, bf16=precision == "bf16", **flags)[0]
                gap = np.abs(found - expected).max()
                agrees &= gap <= tolerance
                print(f"{recipe}, {precision}: probabilities differ from the CPU's by {gap:.1e} (limit {tolerance})")
        plain = isolated(plain_step, data, model, args.steps, resized=True)[0]
        for recipe in ("oga", "oga-fast"):
            ours = isolated(our_step, data, model, args.steps, recipe)[0]
            print(f"{recipe}: {1000 * ours:.2f} ms an image on a ViT, {plain / ours:.2f}× the plain recipe, resized")
        plain = isolated(peer, data, 40, args.steps, device=device)[0]
        ours = isolated(foi_step, data, args.steps, **shape)[0]
        print(f"foi: {1000 * ours:.2f} ms an image, {plain / ours:.2f}× vit-pytorch on ready strips")
    raise SystemExit(0 if agrees else "The device's results differ from the CPU's.")


if __name__ == "__main__":
    main()
