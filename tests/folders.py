"""Small data folders for tests."""

import numpy as np
import pandas as pd
from PIL import Image

from gaze_core.data.cohort import Case
from gaze_core.data.views import View


def noise(seed, size=(16, 12)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8))


def make_folder(folder, images=("a.png", "b.png"), labels="image,label\na.png,glaucoma\nb.png,healthy\n", **tables):
    """A folder with a different picture under each name, and a CSV file for each table."""
    for seed, name in enumerate(images):
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        noise(seed).save(folder / "images" / name)
    for name, text in (tables | {"labels": labels}).items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def case_of(path, **view):
    return Case(path.name, path, 0, path.name, view=View(**view))


def sheet_folder(folder, said="", **columns):
    """A folder with those columns as its labels, a picture for each `image`, and `said` as its dataset.yaml."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    make_folder(folder, list(dict.fromkeys(columns["image"])), pd.DataFrame(columns).to_csv(index=False))
    (folder / "dataset.yaml").write_text(said, encoding="utf-8")
    return folder
