"""Other people's real exports, against the readings in EXPECTED.tsv."""

import numpy as np
import pandas as pd
import pytest
from lookalikes import data_folder, stored

from gaze_core.errors import GazeError
from gaze_core.trackers.finding import recognise
from gaze_core.trackers.importing import import_exports

WHOLE = {"image": "a", "reader": "r", "placement": "fill"}
BIDS = "bids/ds007338/sub-EP10_ses-01_task-dots_run-01_recording-eye1_physioevents.tsv.gz"
# Flags, and the size of the frame in which EXPECTED.tsv gives the positions: (left, top, width, height).
EXPORTS = {
    "pupil_core/fixations_on_surface_Surface_5.csv": (WHOLE, (0, 0, 1, 1)),
    "pupil_neon/marker_mapper_fixations.csv": (WHOLE, (0, 0, 1, 1)),
    "pupil_neon/marker_mapper_fixations_excel_resaved.csv": (WHOLE, (0, 0, 1, 1)),
    "pupil_neon/marker_mapper_gaze.csv": (WHOLE, (0, 0, 1, 1)),
    "tobii_pro_lab/image_stimulus.tsv": ({}, (405, 108, 1110, 865)),
    "tobii_studio/web_stimulus.tsv": ({"image": "a"}, (0, 0, 1864, 937)),
    "eyelink_asc/fdbeye_binocular_3trials_events.asc": ({"placement": "fill"}, (0, 0, 1280, 1024)),
    "eyelink_asc/pymovements_binocular.asc": (WHOLE, (0, 0, 1921, 1081)),
    "eyelink_asc/pymovements_monocular.asc": (WHOLE, (0, 0, 1280, 1024)),
    "eyelink_dataviewer/gazer_FixData_v1.xls": (
        {"image": "a", "placement": "-9000,-9000,18000,18000"},
        (-9000, -9000, 18000, 18000),
    ),
    "gazepoint/User 1_all_gaze.csv": (WHOLE, (0, 0, 1, 1)),
    "gazepoint/User 1_fixations.csv": (WHOLE, (0, 0, 1, 1)),
    "smi_begaze/emdat_Events.txt": (WHOLE | {"screen": "1920x1200"}, (0, 0, 1920, 1200)),
    BIDS: (WHOLE, (0, 0, 800, 600)),
}
REFUSED = {
    "pupil_core/tutorial_fixations.csv": "head-mounted camera.*Surface Tracker",
    "tobii_pro_lab/calibration_only.tsv": "0 fixations in 0 readings; dropped 8 while no image",
}


@pytest.fixture
def expected(shared):
    return pd.read_csv(shared / "formats/EXPECTED.tsv", sep="\t", index_col="file")


@pytest.fixture
def data(tmp_path):
    stories = {f"story0{number}.png": (64, 48) for number in (1, 2, 3)}
    return data_folder(tmp_path, {"a.png": (64, 48), "chimsky.png": (222, 173), **stories})


def test_every_expected_row_is_covered(expected):
    assert set(expected.index) == {*EXPORTS, *REFUSED}


@pytest.mark.parametrize("name", [*EXPORTS, "tobii_pro_lab/calibration_only.tsv"])
def test_every_fixation_is_read(shared, expected, name):
    found, row = recognise(shared / "formats" / name), expected.loc[name]
    gaze = found.kind.read(found.export)
    first = gaze.table.iloc[0]
    assert len(gaze.table) == row.n_fixations
    y = 1 - first.y if gaze.origin == "bottom-left" else first.y
    assert [first.x, y] == pytest.approx([row.first_x, row.first_y], rel=1e-5, nan_ok=True)
    assert first.duration_ms == pytest.approx(row.first_ms, abs=0.51 if "marker_mapper_gaze" in name else 1e-3)


@pytest.mark.parametrize("name", EXPORTS)
def test_the_fixations_on_the_stimulus_are_imported(shared, expected, data, name):
    (flags, frame), row = EXPORTS[name], expected.loc[name]
    file = import_exports(shared / "formats" / name, data, **flags).files[0]
    table = stored(data)
    assert len(table) + file.dropped.total() == row.n_fixations
    if name == "pupil_neon/marker_mapper_fixations.csv":  # Three of the vendor's 25 are flagged but lie outside.
        assert len(table) == 22 and "inside [0,1]=22" in row.notes
    elif not np.isnan(row.n_on_stimulus):
        assert len(table) == row.n_on_stimulus
    x, y, ms = row[
        ["first_x", "first_y", "first_ms"] if np.isnan(row.first_on_x) else ["first_on_x", "first_on_y", "first_on_ms"]
    ]
    left, top, width, height = frame
    tolerance = 5e-4 if "tobii_pro_lab" in name else 2e-6  # Tobii rounds its pixels, and we use its fractions.
    assert list(table.loc[0, ["x", "y"]]) == pytest.approx([(x - left) / width, (y - top) / height], abs=tolerance)
    assert table.at[0, "duration_ms"] == pytest.approx(ms, abs=0.51)
    before = (data / "fixations.csv").read_bytes()
    assert set(import_exports(shared / "formats" / name, data, **flags).readings) == {"unchanged"}
    assert (data / "fixations.csv").read_bytes() == before


@pytest.mark.parametrize("name", REFUSED)
def test_exports_with_nothing_on_an_image_are_refused(shared, data, name):
    with pytest.raises(GazeError, match=REFUSED[name]):
        import_exports(shared / "formats" / name, data, **WHOLE)


def test_asc_trials_go_to_their_own_images(shared, data):
    import_exports(shared / "formats/eyelink_asc/fdbeye_binocular_3trials_events.asc", data, placement="fill")
    assert stored(data)["image"].value_counts().to_dict() == {
        "story01.png": 202,
        "story02.png": 139,
        "story03.png": 252,
    }


def test_both_gazepoint_files_are_one_reading(shared, data):
    for export in ("gazepoint/User 1_all_gaze.csv", "gazepoint/User 1_fixations.csv", "gazepoint"):
        import_exports(shared / "formats" / export, data, image="a", placement="fill")
        assert list(stored(data)["reader"]) == ["User 1"] * 42


def test_detection_agrees_with_the_vendor_on_real_samples(shared, data, tmp_path):
    export = shared / "formats/gazepoint/User 1_all_gaze.csv"
    import_exports(export, data, image="a", placement="fill")
    columns = {"x": "BPOGX", "y": "BPOGY", "time": "TIME(2022/09/19 13:34:49.156)"}
    mapping = {"columns": columns, "units": "screen_fraction", "origin": "top-left", "time_unit": "s"}
    import_exports(export, data, **WHOLE, **mapping, dispersion=0.08)
    vendor, ours = (rows for _, rows in stored(data).groupby("reader"))
    pairs = pd.merge_asof(
        ours.assign(start_ms=ours.start_ms + ours.duration_ms / 2),
        vendor.assign(end=vendor.start_ms + vendor.duration_ms),
        on="start_ms",
    )
    pairs = pairs[pairs.start_ms < pairs.end]
    assert len(pairs) > 20
    # The two detectors cut the gaze at different moments, so positions agree to a fixation's radius and no closer.
    assert np.median(np.hypot(pairs.x_x - pairs.x_y, pairs.y_x - pairs.y_y)) < 0.08 / 2
    samples = pd.read_csv(export, index_col=False)
    time_ms = 1000 * samples[columns["time"]]
    centres = [
        samples.loc[time_ms.between(f.start_ms, f.start_ms + f.duration_ms), ["BPOGX", "BPOGY"]].median()
        for f in ours.itertuples()
    ]
    assert np.median(np.hypot(*(np.array(centres) - ours[["x", "y"]].to_numpy()).T)) < 0.01
