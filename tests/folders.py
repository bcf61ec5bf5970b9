"""Small data folders for tests."""

import numpy as np
from PIL import Image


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
