"""Whatever the scene, every format gives back the fixations that were on the image, and no others."""

import gzip
import tempfile
from pathlib import Path

import lookalikes as fake
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lookalikes import data_folder, save, scene, stored

from gaze_core.data import table_file
from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.importing import import_exports

scenes = st.builds(
    scene,
    seed=st.integers(0, 2**16),
    screen=st.tuples(st.integers(1800, 2600), st.integers(1000, 1600)),
    box=st.tuples(st.integers(-50, 400), st.integers(-50, 300), st.integers(200, 1400), st.integers(200, 700)),
    each=st.integers(2, 8),
)


def assert_gives(data, s, tolerance=2e-5):
    table, truth = stored(data), s.on_image
    assert list(table["image"]) == list(truth["image"])
    assert set(table["reader"]) == {"Ann"} and set(table["trial"]) == {1}
    np.testing.assert_allclose(table[["x", "y"]], truth[["u", "v"]], atol=tolerance)
    return table, truth


@pytest.mark.parametrize("write", fake.FIXATION_WRITERS)
@settings(max_examples=5)
@given(scenes)
def test_fixations_come_back(write, s):
    with tempfile.TemporaryDirectory() as folder:
        data = data_folder(Path(folder))
        export, flags = write(Path(folder, "export"), s)
        import_exports(export, data, **flags, max_dropped=1)
        table, truth = assert_gives(data, s)
        np.testing.assert_allclose(table["duration_ms"], truth["duration"], atol=0.01)
        np.testing.assert_allclose(
            table.groupby("image").start_ms.diff(), truth.groupby("image").start.diff(), atol=0.01
        )


@pytest.mark.parametrize("write", fake.SAMPLE_WRITERS)
@pytest.mark.parametrize("seed", [1, 2])
def test_fixations_are_detected_in_samples(tmp_path, write, seed):
    s, data = scene(seed), data_folder(tmp_path)
    export, flags = write(tmp_path / "export", s)
    import_exports(export, data, **flags)
    table, truth = assert_gives(data, s)
    np.testing.assert_allclose(table["duration_ms"], truth["duration"], atol=25)


def test_samples_without_the_extra_name_it(tmp_path, monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "pymovements.events", None)
    export, flags = fake.own_samples(tmp_path, scene())
    with pytest.raises(GazeError, match=r"pip install '\.\[detect\]'"):
        import_exports(export, data_folder(tmp_path), **flags)


def test_a_blink_parts_two_fixations_on_one_spot(tmp_path):
    noise = np.random.default_rng(0).normal(0.3, 0.002, (400, 2))
    rows = [(2 * i, *(("", "") if 150 <= i < 250 else xy)) for i, xy in enumerate(noise)]
    data, flags = data_folder(tmp_path), {"units": "image_fraction", "origin": "top-left", "time_unit": "ms"}
    import_exports(save(tmp_path / "a.csv", "t,x,y", rows), data, reader="r", columns=["time=t,x=x,y=y"], **flags)
    np.testing.assert_allclose(stored(data)[["start_ms", "duration_ms"]], [[0, 300], [500, 300]], atol=10)


def _workbook(path):
    table = pd.read_csv(path, sep="\t", decimal=",")
    with pd.ExcelWriter(path.with_suffix(".xlsx")) as book:
        pd.DataFrame({"About": ["a study"], "By": ["us"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Data", index=False, startrow=2)
    return path.with_suffix(".xlsx")


RESAVED = {
    "title and empty rows": lambda text: ("Study 4\n\n" + text.replace("\n", "\n\n", 5) + "\t\t\n").encode(),
    "utf-16 and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "semicolons": lambda text: text.replace("\t", ";").encode("cp1252"),
    "trimmed lines": lambda text: "\n".join(line.rstrip() for line in text.splitlines()).encode(),
    "twice over": lambda text: (text + text).encode(),
    "quoted": lambda text: "".join('"' + line.replace("\t", '","') + '"\n' for line in text.splitlines()).encode(),
}


@pytest.mark.parametrize("block", [300, 2**20])
@pytest.mark.parametrize("way", [*RESAVED, "workbook"])
def test_a_resaved_export_reads_the_same_in_blocks_of_any_size(tmp_path, monkeypatch, way, block):
    monkeypatch.setattr(table_file, "BLOCK_CHARACTERS", block)
    s, data = scene(each=3), data_folder(tmp_path)
    path, _ = fake.tobii_pro_lab(tmp_path, s)
    if way == "workbook":
        path = _workbook(path)
    else:
        path.write_bytes(RESAVED[way](path.read_text()))
    import_exports(path, data, max_dropped=0.7)
    assert_gives(data, s)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("sample_bytes", [20, 22, 24])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_exports_encoding_is_found_wherever_its_sample_ends(tmp_path, monkeypatch, encoding, sample_bytes, pack):
    monkeypatch.setattr(table_file, "_EXPORT_SAMPLE_BYTES", sample_bytes)
    path = tmp_path / "gaze.csv"
    path.write_bytes(pack("reader,x\n€é€é€é€é€é€é€,1\n".encode(encoding)))
    assert Export(path).expect("reader", "x").table({"reader": "reader"})["reader"].tolist() == ["€é€é€é€é€é€é€"]


def test_a_quotation_that_swallows_rows_of_an_export_is_refused(tmp_path):
    path = tmp_path / "gaze.csv"
    path.write_text('reader,x,y\na,"1,2\nb,"3"\nc,5,6\n')
    with pytest.raises(GazeError, match="row 2: a quotation mark opens"):
        Export(path).expect("x", "y").table(numbers={"x": "x"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "row 49: the file ends in the middle"),
        (lambda text: text.replace("\ta.png", "\t\t\ta.png", 1), "row 3: there are more cells"),
        (lambda text: text.replace("\ta.png\t300", "\ta.png\t3oo", 1), "row 3: .* '3oo' is not a number"),
        (lambda text: text.replace("\ta.png", '\t"a.png', 1), "row 3: a quotation mark opens"),
        (lambda text: text.replace("type index", "kind"), "no column 'Eye movement type index'"),
        (lambda text: "", "is empty"),
        (lambda text: "\x00\x81\x9d" * 50, "not a known eye tracker's export"),
    ],
)
def test_damage_is_named(tmp_path, damage, message):
    path, _ = fake.tobii_pro_lab(tmp_path, scene())
    path.write_bytes(damage(path.read_text()).encode("latin-1"))
    with pytest.raises(GazeError, match=message):
        import_exports(path, data_folder(tmp_path))


@pytest.mark.parametrize(
    ("header", "cure"),
    [
        ("id,start_timestamp,duration,start_frame_index,norm_pos_x,norm_pos_y", "Surface Tracker"),
        ("gaze_timestamp,world_index,confidence,norm_pos_x,norm_pos_y", "Surface Tracker"),
        ("fixation id,start timestamp [ns],fixation x [px],fixation y [px],azimuth [deg]", "Marker Mapper"),
        ("timestamp [ns],gaze x [px],gaze y [px]", "Marker Mapper"),
        ("Eye movement type,Fixation point X,Gaze point 3D X [HUCS mm]", "snapshot"),
    ],
)
@pytest.mark.parametrize("as_folder", [False, True])
def test_scene_camera_files_are_refused_with_the_right_export(tmp_path, header, cure, as_folder):
    path = save(tmp_path / "export/fixations.csv", header, [[0.5] * len(header.split(","))])
    with pytest.raises(GazeError, match=f"cannot be placed on an image.*{cure}"):
        import_exports(
            path.parent if as_folder else path, data_folder(tmp_path), image="a", reader="r", placement="fill"
        )


def test_asc_gaze_after_the_trial_or_in_head_coordinates_is_not_taken(tmp_path):
    s, data = scene(), data_folder(tmp_path)
    path, flags = fake.eyelink_variables(tmp_path, s)
    path.write_text(path.read_text() + "EFIX R 90000 90200 201 800.0 500.0 600\n")
    import_exports(path, data, **flags)
    assert_gives(data, s)
    path.write_text(path.read_text().replace("EVENTS\tGAZE", "EVENTS\tHREF"))
    with pytest.raises(GazeError, match="no screen positions"):
        import_exports(path, data, **flags)


def test_times_rounded_by_a_spreadsheet_cannot_cut_a_file(tmp_path):
    path, flags = fake.neon_player(tmp_path, scene())
    pd.read_csv(path).assign(**{"start timestamp [ns]": "1.75469E+18"}).to_csv(path, index=False)
    with pytest.raises(GazeError, match="rounded by a spreadsheet"):
        import_exports(path, data_folder(tmp_path), **flags)
