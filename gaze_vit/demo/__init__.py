"""`gaze-vit demo`: each command once, on synthetic reports, with settings cut down to a laptop's patience."""

import logging
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from gaze_core.outputs import OutputFolder
from gaze_core.runs.folder import PREDICTIONS
from gaze_core.synthetic import synthesize
from gaze_vit.checking import check
from gaze_vit.explanation import explain
from gaze_vit.figures.scanpath import scanpath_figure
from gaze_vit.prediction.scoring import summary
from gaze_vit.studies.running import study
from gaze_vit.training.running import train

SMALL_FOI: dict[str, Any] = {"hidden_size": 128, "intermediate_size": 128, "head_dim": 16, "learning_rate": 5e-4}

log = logging.getLogger(__name__)


def demo(output_dir: str | Path | None = None, reports: int = 185, use_cpu: bool = False, **oga_flags: Any) -> Path:
    """Run the demo in a new folder, print its scores and pages, and return the folder."""
    names = (Path("gaze-vit-demo" if number == 1 else f"gaze-vit-demo-{number}") for number in count(1))
    folder = Path(output_dir).expanduser() if output_dir else next(name for name in names if not name.exists())
    OutputFolder(folder).require_empty()
    every: dict[str, Any] = {"save_strategy": "no", "use_cpu": use_cpu}

    log.info("1 of 4: drawing synthetic reports, with simulated readers")
    data = synthesize(folder / "data", reports, (1000, 500))
    check(data, folder / "check", max_images=12)

    log.info("2 of 4: training oga-fast")
    results = train("oga-fast", data, folder / "oga", **every, **oga_flags)
    print("OGA-ViT (oga-fast)", summary(results), sep="\n")
    explain(folder / "oga", data, output_dir=folder / "explain", part="test", limit=8, use_cpu=use_cpu)
    print(f"\nHeld-out attention beside gaze: {folder / 'explain' / 'report.html'}\n", flush=True)

    log.info("3 of 4: training a narrow FOI-ViT")
    print("FOI-ViT", summary(train("foi", data, folder / "foi", **every, **SMALL_FOI)), sep="\n")
    tested = pd.read_csv(folder / "foi" / PREDICTIONS)["image"][0]
    scanpath_figure(folder / "foi", data / "images" / tested).savefig(folder / "scanpath.png", dpi=150)

    log.info("4 of 4: a small study of whether the scanpath helps")
    small: dict[str, Any] = {"folds": 3, "repeats": 1, "scanpath": 0, "image_size": (200, 400), **SMALL_FOI}
    print(study(data, folder / "study", ["foi"], gaze=["own", "none", "mean"], **every, **small))

    print("\nAll of this is synthetic. Open:")
    for page, about in (
        ("check/report.html", "the data, with each reader's scanpaths"),
        ("explain/report.html", "the model's attention beside the readers' gaze"),
        ("scanpath.png", "what FOI-ViT sees of a report"),
        ("study/report.html", "did gaze help?"),
    ):
        print(f"  {folder / page}: {about}")
    return folder
