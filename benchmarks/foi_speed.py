"""Training time per image of FOI-ViT and its control, against vit-pytorch at the same settings, in float32.

    pip install -e ".[bench]"
    python benchmarks/foi_speed.py

Ours is timed through `fit`, so Trainer, data loading and augmentation count; evaluation and saving are off. Each
contender has a fresh process. Its figure is the median step, after one step of warm-up.
"""

import argparse
import importlib.util
import runpy
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from timing import isolated, scratch, step_clock

from gaze_core.data.cohort import Reading
from gaze_core.data.folder import read_folder
from gaze_core.data.heatmaps import grid_cells
from gaze_core.data.splits import Split
from gaze_core.synthetic import synthesize

BATCH, EPOCHS, FIXATIONS, SIZE, PATCH = 10, 15, 70, (500, 1000), 20
XY = np.random.default_rng(0).random((FIXATIONS, 2))


def first_decode(data: Path) -> float:
    """Seconds per image to read the folder into an empty cache, which a training pays once."""
    started = time.perf_counter()
    cohort = read_folder(data, [SIZE])
    return (time.perf_counter() - started) / len(cohort)


def ours(data: Path, recipe: str, steps: int, **flags: Any) -> float:
    from gaze_vit.recipes.recipe import Recipe
    from gaze_vit.training.fitting import fit

    clock = step_clock()
    cohort = read_folder(data, [SIZE])
    readings = (Reading("reader", XY, np.zeros(FIXATIONS), np.zeros(FIXATIONS)),)
    cohort = replace(cohort, cases=tuple(replace(case, readings=readings) for case in cohort.cases))
    settings = Recipe.load(recipe).with_settings(max_steps=steps + 1, eval_strategy="no", use_cpu=True, **flags)
    fit(settings, cohort, Split(np.arange(len(cohort)), np.arange(0), np.arange(0)), callbacks=[clock])
    return clock.median() / BATCH


def decoded_strip(path: Path) -> np.ndarray:
    """The paper's input: a report's viewed patches, 50 to a row, padded black."""
    report = np.asarray(Image.open(path).convert("RGB").resize(SIZE[::-1], Image.Resampling.BILINEAR))
    strip = np.zeros((2 * PATCH, SIZE[1], 3), dtype=np.float32)
    for order, (row, column) in enumerate(grid_cells(XY, (25, 50)) * PATCH):
        top, left = np.multiply(divmod(order, 50), PATCH)
        strip[top : top + PATCH, left : left + PATCH] = report[row : row + PATCH, column : column + PATCH]
    return ((strip / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).astype(np.float32).transpose(2, 0, 1)


def peer(
    data: Path,
    height: int,
    steps: int,
    decoders: int = 0,
    attention_dropout: bool = True,
    tuned: bool = False,
    device: str = "cpu",
) -> float:
    """vit-pytorch in a bare loop. `decoders` threads decode each batch, and `tuned` lends it our kernels."""
    import torch

    from gaze_core.training.cpu import fast_linear

    # The package's __init__ imports torchvision, which its ViT does not need.
    package: Any = importlib.util.find_spec("vit_pytorch")
    source = runpy.run_path(str(Path(package.origin).with_name("vit.py")))
    shape = {"dim": 1024, "depth": 3, "heads": 8, "mlp_dim": 1024, "dropout": 0.1, "emb_dropout": 0.1}
    model = source["ViT"](image_size=(height, SIZE[1]), patch_size=PATCH, num_classes=2, **shape).to(device)
    for attention, _ in model.transformer.layers:
        attention.dropout.p *= attention_dropout
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=1e-4, fused=tuned or None)
    images, labels = torch.randn(BATCH, 3, height, SIZE[1], device=device), torch.arange(BATCH, device=device) % 2
    paths, clock = sorted((data / "images").iterdir())[:BATCH], step_clock()
    with fast_linear(model) if tuned else nullcontext(), ThreadPoolExecutor(decoders or 1) as pool:
        for _ in range(steps + 1):
            if decoders:
                images = torch.from_numpy(np.stack(list(pool.map(decoded_strip, paths)))).to(device)
            torch.nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            optimizer.zero_grad()
            clock.on_step_end()
    return clock.median() / BATCH


def report(name: str, seconds: float, reference: float | None = None, target: float | None = None) -> None:
    ratio = f"{seconds / reference:6.1f}× ours" if reference else ""
    print(f"{name:62} {seconds:7.4f} s {ratio}{f'  (target {target:g}×)' if target else ''}", flush=True)


def compare(timed: Callable[..., float], with_control: bool) -> None:
    decode, foi = timed(first_decode), timed(ours, "foi", 30)
    report(f"FOI-ViT, {FIXATIONS} fixations, loading and augmenting", foi)
    report("  vit-pytorch on ready strips", timed(peer, 2 * PATCH, 15), foi, 2)
    report("  the same, lent our oneDNN layers and fused Adam", timed(peer, 2 * PATCH, 15, tuned=True), foi)
    decoding, threaded = (timed(peer, 2 * PATCH, 3, decoders=count) for count in (1, 2))
    cold = foi + decode / EPOCHS
    report("  vit-pytorch, decoding at each step", decoding, foi, 12)
    report("  the same, decoding on 2 threads", threaded, foi)
    report(f"FOI-ViT with its one decode spread over {EPOCHS} epochs", cold)
    report("  vit-pytorch, decoding at each step", decoding, cold, 12)
    report("  the same, decoding on 2 threads", threaded, cold)
    if with_control:
        control = timed(ours, "vit", 3)
        report("The control ViT, 1,250 patches", control)
        report("  vit-pytorch, with its attention dropout", timed(peer, SIZE[0], 2), control, 2)
        report("  vit-pytorch, without it", timed(peer, SIZE[0], 2, attention_dropout=False), control)
        print(f"FOI-ViT trains {control / foi:.1f}× as fast as the control (the paper: 1.5×).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--no_control", action="store_true", help="skip the control, whose peer needs minutes")
    args = parser.parse_args()
    with scratch() as folder:
        data = synthesize(folder / "data", reports=2 * BATCH)
        compare(lambda run, *more, **named: isolated(run, data, *more, **named)[0], not args.no_control)


if __name__ == "__main__":
    main()
