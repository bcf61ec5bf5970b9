"""`predict` against the stock pipeline, on a folder of 5375×2680 synthetic reports, with a ViT-B/16.

python benchmarks/predict_speed.py [--reports 24]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from timing import isolated, random_vit, scratch

from gaze_core.synthetic import synthesize


def ours(model: Path, images: Path) -> tuple[float, np.ndarray]:
    from gaze_vit.prediction.predicting import predict

    started = time.perf_counter()
    table = predict(model, images)
    return time.perf_counter() - started, table["p_LABEL_1"].to_numpy()


def stock(model: Path, images: Path, batch_size: int) -> tuple[float, np.ndarray]:
    from transformers import pipeline

    started = time.perf_counter()
    files = [str(path) for path in sorted(images.iterdir())]
    answers = pipeline("image-classification", str(model))(files, batch_size=batch_size)
    found = [one["score"] for answer in answers for one in answer if one["label"] == "LABEL_1"]
    return time.perf_counter() - started, np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=24)
    args = parser.parse_args()
    with scratch() as folder:
        images, model = synthesize(folder / "data", args.reports) / "images", folder / "model"
        isolated(random_vit, model)
        (seconds, probabilities), _ = isolated(ours, model, images)
        print(f"predict: {seconds / args.reports:.3f} s an image, loading the model included")
        for batch_size in (1, 8):
            (other, theirs), _ = isolated(stock, model, images, batch_size)
            gap = np.abs(theirs - probabilities).max()
            print(f"pipeline, batch {batch_size}: {other / seconds:.2f}× as long; probabilities differ by {gap:.0e}")


if __name__ == "__main__":
    main()
