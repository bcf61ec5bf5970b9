import os
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pytest
from folders import make_folder, noise

from gaze_core import load_data
from gaze_core.dataset_cases import cases_of

TABLES = {
    "labels": "image,label,patient,readings\na.png,glaucoma,007,two\nb.png,healthy,008,none\n",
    "fixations": "image,reader,x,y,duration_ms\na.png,ann,0.25,0.75,200\n",
    "readers": "reader,role\nann,expert\n",
    "readings": "image,reader,score\na.png,ann,80\n",
    "regions": "name,left,top,right,bottom,hide\nname,0,0,1,0.25,yes\n",
}


@pytest.fixture
def folder(tmp_path):
    return make_folder(tmp_path / "étude 1", **TABLES)


def test_a_row_is_an_image_with_its_readings(folder):
    data = load_data(folder)
    assert data.column_names == ["image_id", "image", "label", "patient", "readings", "sheet_readings"]
    row = data[0]
    assert (row["image_id"], data.features["label"].int2str(row["label"]), row["patient"]) == (
        "a.png",
        "glaucoma",
        "007",
    )
    expected = {"reader": "ann", "role": "expert", "score": 80, "x": [0.25], "y": [0.75], "duration_ms": [200]}
    assert {name: row["readings"][0][name] for name in expected} == expected
    assert data[1]["readings"] == []
    assert not np.array(row["image"])[:3].any()
    np.testing.assert_array_equal(np.array(row["image"])[3:], np.array(noise(0))[3:])


@pytest.mark.parametrize(
    ("table", "old", "new", "value", "expected"),
    [
        ("labels", "007", "009", lambda row: row["patient"], "009"),
        ("fixations", "0.25", "0.35", lambda row: row["readings"][0]["x"], [0.35]),
        ("readers", "expert", "fellow", lambda row: row["readings"][0]["role"], "fellow"),
        ("readings", "80", "20", lambda row: row["readings"][0]["score"], 20),
        ("regions", "0.25", "1.00", lambda row: row["image"].getbbox(), None),
    ],
)
def test_an_edit_is_noticed_even_with_the_same_length_and_date(folder, table, old, new, value, expected):
    assert value(load_data(folder)[0]) != expected
    path = folder / f"{table}.csv"
    before = path.stat()
    path.write_text(TABLES[table].replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert value(load_data(folder)[0]) == expected


def test_an_edited_image_renews_what_map_has_cached(folder):
    def corners():
        return list(load_data(folder).map(lambda image: {"at": image.getpixel((5, 5))}, input_columns="image")["at"])

    before, files = corners(), load_data(folder).cache_files
    assert load_data(folder).cache_files == files
    noise(9).save(folder / "images" / "a.png")
    assert corners() == [list(noise(9).getpixel((5, 5))), before[1]]


def test_one_relative_name_in_two_places_is_two_data_sets(tmp_path, monkeypatch):
    for place in ("one", "two"):
        monkeypatch.chdir(make_folder(tmp_path / place / "data").parent)
        assert cases_of(load_data("data")).cases[0].path == tmp_path / place / "data" / "images" / "a.png"


def test_two_builds_at_once_agree(folder):
    with ThreadPoolExecutor(2) as pool:
        assert [list(data["image_id"]) for data in pool.map(load_data, [folder] * 2)] == [["a.png", "b.png"]] * 2


def test_a_selection_keeps_its_gaze_and_regions(folder):
    part = load_data(folder).select([1, 0]).filter(lambda label: label == 1, input_columns="label")
    cohort = cases_of(part)
    assert [(case.image_id, case.xy.tolist()) for case in cohort.cases] == [("a.png", [[0.25, 0.75]])]
    assert [region.hide for region in cohort.regions] == [True]


def test_a_saved_copy_holds_blanked_pixels(folder, tmp_path):
    load_data(folder).save_to_disk(tmp_path / "copy")
    copy = datasets.load_from_disk(tmp_path / "copy")
    assert copy[0]["image"].getbbox() == (0, 3, 16, 12)
    assert cases_of(copy).cases[0].open().tobytes() == copy[0]["image"].tobytes()
