from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.folder import read_folder
from gaze_vit.checking.shortcuts import find_shortcuts

LABELS = np.arange(120) // 2 % 2


def shortcuts(labels=LABELS, widths=None, **columns):
    """By name. Each patient has two images."""
    cases = []
    for n, label in enumerate(labels):
        cells = {name: str(values[n]) for name, values in columns.items()}
        size = (100 if widths is None else widths[n], 100)
        cases.append(Case(str(n), Path("a.png"), label, str(n // 2), (), cells, str(n), size))
    return {found.name: found for found in find_shortcuts(Cohort(tuple(cases), tuple("abc"[: max(labels) + 1])))}


def test_the_auroc_of_a_size_is_scikit_learns():
    widths = np.random.default_rng(0).integers(100, 200, 120) - 40 * LABELS
    found = shortcuts(widths=widths)
    assert found["image width"].auroc == pytest.approx(roc_auc_score(LABELS, -widths))
    assert found["image width"].strong
    assert "image height" not in found


@pytest.mark.parametrize(
    "cells",
    [
        np.where(LABELS, "Scanner A", np.where(np.arange(120) % 3, "scanner b", "scanner c")),
        [f"{50 + 20 * label + n % 7},5" for n, label in enumerate(LABELS)],
        [f"{1900 + 60 * label + n // 2}-01-01" for n, label in enumerate(LABELS)],
        [n if label else "n/a" for n, label in enumerate(LABELS)],
        [n + (1000 * (-1) ** (n // 4) if label else 0) for n, label in enumerate(LABELS)],
    ],
    ids=["category", "decimal comma", "date", "being filled in", "both extremes"],
)
def test_a_telling_column_is_found(cells):
    assert shortcuts(site=cells)["column 'site'"].strong


def test_ids_predict_nothing_though_a_patients_eyes_share_a_label():
    found = shortcuts(name=[f"p{n // 2}" for n in range(120)], visit=[f"v{n}" for n in range(120)])
    assert [shortcut.auroc for shortcut in found.values()] == [0.5, 0.5]


def test_one_of_several_classes_can_stand_out():
    labels = np.arange(120) // 2 % 3
    assert shortcuts(labels, site=labels == 2)["column 'site'"].label == "c"


def test_chance_in_a_small_set_seldom_warns():
    random = np.random.default_rng(0)
    sets = [shortcuts(LABELS[:24], **{name: random.random(12).repeat(2) for name in "uvwx"}) for _ in range(40)]
    assert sum(any(found.auroc > 0.7 for found in one.values()) for one in sets) > 20
    assert sum(any(found.strong for found in one.values()) for one in sets) <= 2


def test_size_gives_acrima_away_and_not_the_birds(shared):
    found = {name: find_shortcuts(read_folder(shared / "data" / name)) for name in ("acrima", "birds")}
    assert {shortcut.name for shortcut in found["acrima"] if shortcut.strong} == {"image width", "image height"}
    assert not any(shortcut.strong for shortcut in found["birds"])
