"""`gaze-vit explain`, as a function."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from gaze_core.data.heatmaps import mean_heatmap
from gaze_core.data.names import text_key
from gaze_core.errors import GazeError, require_one_of
from gaze_core.outputs import OutputFolder
from gaze_core.training.cpu import fast_linear
from gaze_core.training.scoped import reusing_memory
from gaze_core.work import batches, progress
from gaze_vit.explanation import catalogue
from gaze_vit.explanation.faithfulness import deletion_and_insertion, summarize
from gaze_vit.explanation.figures import has_alignment
from gaze_vit.explanation.layout import Layout
from gaze_vit.explanation.maps import patch_maps
from gaze_vit.explanation.outputs import OWN_FILES, write_outputs
from gaze_vit.explanation.results import Explanation, Explanations
from gaze_vit.explanation.selection import Source, find_sources, sample
from gaze_vit.prediction.inputs import flattened
from gaze_vit.prediction.saved import SavedModel

_PATCHES_A_BATCH = 800  # Every layer's attention is kept for the backward pass, so memory follows the patches.
_MAX_BATCH = 8


def explain(
    model: str | Path,
    *images: Any,
    output_dir: str | Path | None = None,
    map: str | None = None,
    part: str | None = None,
    limit: int | None = None,
    faithfulness: bool | int = False,
    figures: str | None = None,
    bf16: bool = False,
    use_cpu: bool = False,
) -> Explanations:
    """The maps of a saved model on files, folders or data folders. With `output_dir`, also report.html and tables.

    Args:
        map: The map that the page opens with, and that the regions and figures use. By default the most faithful.
        part: Keep the images of one part of the model's run: `train`, `validation`, `test`, or `new` for none.
        limit: Keep at most this many images, drawn evenly from the labels.
        faithfulness: Score every map by deletion and insertion, on this many images (`True` is 30).
        figures: Also write each figure for print, as `pdf`, `png` or `svg`.
        bf16: Compute in bfloat16, which is faster and moves the probabilities a little.
    """
    tested = catalogue.FAITHFULNESS_IMAGES if faithfulness is True else faithfulness or None
    folder = None if output_dir is None else Path(output_dir).expanduser()
    _check(folder, map, part, limit, tested, figures)
    inputs = flattened(images)
    saved = SavedModel(model, use_cpu, attn_implementation="eager")
    layout = Layout.of(saved.config, saved.size)
    map_name = layout.choose(map)
    run = saved.run.path if saved.run.path.is_dir() else None
    if run and folder:
        has_alignment(run)  # A damaged log is reported before the work, not after it.
    sources, training = find_sources(inputs, saved)
    chosen = sample(_of_part(sources, part), limit)
    with reusing_memory(), torch.autocast(saved.model.device.type, torch.bfloat16, enabled=bf16):
        explained = dict(zip(chosen, _explain_each(saved, layout, chosen, map_name), strict=True))
        scores = _test_maps(saved, explained, tested) if tested else None
    found = Explanations(
        images=tuple(explained.values()),
        training_mean=mean_heatmap((case.xy for case in training), layout.grid),
        synthetic=all(source.examples.cohort.synthetic for source in chosen),
        run=run,
        faithfulness=scores,
    )
    if folder:
        with OutputFolder(folder).rewriting("explain", OWN_FILES):
            write_outputs(found, folder, figures)
    return found


def _check(
    folder: Path | None, map: str | None, part: str | None, limit: int | None, tested: int | None, figures: str | None
) -> None:
    require_one_of((None, *catalogue.MAPS), map=map)
    require_one_of((None, *catalogue.PARTS), part=part)
    require_one_of((None, *catalogue.FIGURE_FORMATS), figures=figures)
    for flag, count in (("limit", limit), ("faithfulness", tested)):
        if count is not None and not (isinstance(count, Integral) and count > 0):
            raise GazeError(f"--{flag} is {count!r}. Give a number of images, 1 or more.")
    if folder:
        OutputFolder(folder).own_files("explain", OWN_FILES)
    elif figures:
        raise GazeError("--figures writes files. Give --output_dir too.")


def _of_part(sources: list[Source], part: str | None) -> list[Source]:
    kept = [source for source in sources if part in (None, source.part)]
    if kept:
        return kept
    if sources[0].part == "unknown":
        raise GazeError("--part needs the split.csv that training wrote beside the model. Leave the flag out.")
    present = " or ".join(name for name in catalogue.PARTS if any(source.part == name for source in sources))
    raise GazeError(f"--part {part} leaves no image. Leave the flag out{present and f', or use {present}'}.")


def _explain_each(saved: SavedModel, layout: Layout, sources: Sequence[Source], name: str) -> Iterator[Explanation]:
    step = min(_MAX_BATCH, max(1, _PATCHES_A_BATCH // layout.patches))
    for batch in batches(progress(sources, "Explaining"), step):
        with fast_linear(saved.model):
            pixel_values = saved.inputs(np.stack([source.pixels() for source in batch]))
            probabilities, maps = patch_maps(saved.model, layout, pixel_values)
        for row, source in enumerate(batch):
            yield Explanation(
                case=source.case,
                label=None if source.case.label < 0 else saved.classes[source.case.label],
                part=source.part,
                probabilities=dict(zip(saved.classes, probabilities[row].tolist(), strict=True)),
                map_name=name,
                patch_maps={key: values[row].numpy() for key, values in maps.items()},
                layout=layout,
                regions=source.examples.cohort.regions_of(source.case),
            )


def _test_maps(saved: SavedModel, explained: dict[Source, Explanation], count: int) -> pd.DataFrame:
    """Held-out images are preferred, since a model may know a training image by any part of it."""
    held_out = [source for source in explained if source.part in catalogue.HELD_OUT]
    rows, rng = [], np.random.default_rng(0)
    for source in progress(sample(held_out or list(explained), count), "Testing maps"):
        one = explained[source]
        predicted = saved.classes.index(one.predicted)
        scores = deletion_and_insertion(
            saved.probabilities, source.pixels(), predicted, one.maps, one.layout.visible, rng
        )
        rows += [(one.case.image_id, text_key(one.case.patient), name, *pair) for name, pair in scores.items()]
    return summarize(pd.DataFrame(rows, columns=["image", "group", "map", "deletion", "insertion"]))
