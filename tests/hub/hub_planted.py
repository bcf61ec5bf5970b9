"""A small data folder with a made-up secret in every place that can hold one, and the search for them."""

import re
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from hub_stand_in import TOKEN
from PIL import Image, PngImagePlugin

from gaze_vit.cli import main

IMAGES = 24
NAME_COLOUR = (255, 0, 255)
SECRETS = [
    *("wardseven", "scanfile", "subfolderx", "MRN90", "Readerone", "Readertwo", "visitcode", "chief of"),
    *("1961-04", "exifsecret", "pngsecret", "iccsecret", "jpegsecret", "tailsecret", "17000000", "pytest-", TOKEN),
]


def write_data(folder):
    (folder / "images/subfolderx").mkdir(parents=True)
    random, labels, fixations, readings = np.random.default_rng(0), [], [], []
    for i in range(IMAGES):
        name, sick = f"subfolderx/scanfile{i}.{'jpg' if i % 3 == 0 else 'png'}", i // 2 % 2
        pixels = random.integers(0, 120, (40, 80, 3), dtype=np.uint8) + np.uint8(100 * sick)
        pixels[:8, :32] = NAME_COLOUR
        _save(Image.fromarray(pixels), folder / "images" / name)
        patient = f"{'MRN' if i % 2 else 'mrn'}90{i // 2:03d}"
        labels.append((name, ["healthy", "glaucoma"][sick], patient, ["right", "OS"][i % 2], "1961-04-02", i % 4))
        for reader, trial in [("Dr Readerone", "visitcode A"), ("Dr Readerone", ""), ("Readertwo", "")][: i % 4]:
            start = 1_700_000_000_000 if reader == "Readertwo" else 150
            fixations += [(name, reader, trial, *random.random(2).round(4), start + 300 * k, 210.5) for k in range(8)]
        if i % 4 in (0, 1):
            readings.append((name, "Dr Readerone", 90 * sick + 5, labels[-1][1]))
    tables = {
        "labels": (labels, "image label patient eye Born severity"),
        "fixations": (fixations, "image reader trial x y start_ms duration_ms"),
        "readings": (readings, "image reader score diagnosis"),
        "readers": ([("Dr Readerone", "Expert"), ("Readertwo", "chief of imaging")], "reader role"),
        "regions": ([("name", 0, 0, 0.5, 0.25, "yes"), ("map", 0.5, 0, 1, 1, "")], "name left top right bottom hide"),
    }
    for stem, (rows, columns) in tables.items():
        pd.DataFrame(rows, columns=columns.split()).to_csv(folder / f"{stem}.csv", index=False)
    (folder / "README.md").write_text("Notes about MRN90001")
    return folder


def _save(image, path):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[270] = "exifsecret"
    text.add_text("Patient", "pngsecret")
    image.save(path, exif=exif, pnginfo=text, icc_profile=b"iccsecret" * 20, comment=b"jpegsecret")
    path.write_bytes(path.read_bytes() + b"tailsecret")


def edit_table(path, change):
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def found_secrets(hub):
    """The secrets in any address or body that the stand-in received, and inside the compressed parts of those."""
    contents = list(hub.received)
    for content in hub.received:
        if content.startswith(b"PAR1"):
            table = pq.read_table(BytesIO(content))
            contents.append(repr((table.to_pylist(), table.schema.metadata)).encode())
            contents += [repr(Image.open(BytesIO(one["bytes"])).info).encode() for one in table["image"].to_pylist()]
    everything = b"\n".join(contents).lower()
    return [secret for secret in SECRETS if secret.lower().encode() in everything]


def push(*arguments):
    return main(["push", *map(str, arguments)])


def run_snippet(card):
    """The variables that a card's Python leaves behind."""
    variables = {}
    exec(re.search(r"```python\n(.*?)```", card.decode(), re.DOTALL)[1], variables)
    return variables
