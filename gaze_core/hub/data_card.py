"""The card of a data set."""

from collections import Counter
from contextlib import suppress

from huggingface_hub import DatasetCardData

from gaze_core.data.cohort import Cohort
from gaze_core.data.labels import positive_index
from gaze_core.errors import GazeError
from gaze_core.hub.cards import render_card
from gaze_core.hub.data_format import stored_name


def data_card(cohort: Cohort, repo_id: str) -> bytes:
    """Its header lists no files or sizes, so that a card which the user has edited cannot break a later upload."""
    title, cases = repo_id.rpartition("/")[2], cohort.cases
    readings = [reading for case in cases for reading in case.readings]
    counts = Counter((case.columns.get("split") or "train", case.label) for case in cases)
    parts = [part for part in ("train", "validation", "test") if any(part == key[0] for key in counts)]
    positive = None
    with suppress(GazeError):
        positive = positive_index(cohort.classes)
    tags = ["gaze-vit", "eye-tracking", *["synthetic"] * cohort.synthetic]
    return render_card(
        "dataset.md",
        DatasetCardData(pretty_name=title, task_categories=["image-classification"], tags=tags),
        title=title,
        repo_id=repo_id,
        synthetic=cohort.synthetic,
        images=len(cases),
        patients=len({case.patient for case in cases if case.patient != case.image_id}),
        images_with_gaze=int(cohort.has_gaze.sum()),
        readers=len({reading.reader for reading in readings}),
        readings=len(readings),
        fixations=sum(len(reading.xy) for reading in readings),
        parts=parts,
        has_split=bool(cases[0].columns.get("split")),
        classes={name: [counts[part, label] for part in parts] for label, name in enumerate(cohort.classes)},
        positive=None if positive is None else cohort.classes[positive],
        columns=[stored_name(name) for name in cases[0].columns],
        hidden=list(dict.fromkeys(region.name for region in cohort.regions if region.hide)),
    )
