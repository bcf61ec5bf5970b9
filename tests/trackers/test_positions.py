"""Units, origins and sizes: an export's own are used, and flags that cannot be right are refused."""

import lookalikes as fake
import numpy as np
import pandas as pd
import pytest
from lookalikes import data_folder, gaze_of, save, scene, stored

from gaze_core.errors import GazeError
from gaze_core.trackers.importing import import_exports
from gaze_vit.cli import main

UV = np.array([(0.2, 0.3), (0.8, 0.9), (0.6, 0.1), (0.1, 0.7), (0.9, 0.6)])
RIGHT = [("a.png", *uv) for uv in UV]
SCREEN = np.array([1600, 800])
CENTRED = (UV - 0.5) * (1, -1)
WRITTEN = {"px": UV * SCREEN, "fraction": UV, "pix": CENTRED * SCREEN, "height": CENTRED * (2, 1), "norm": CENTRED * 2}
WRITTEN |= {"percent": UV * 100, "degrees": CENTRED * 40}
FILL = {"screen": "1600x800", "placement": "fill"}


@pytest.fixture
def data(tmp_path):
    return data_folder(tmp_path)


def mapped(data, xy, above=(), extra={}, **flags):  # noqa: B006
    rows = [*above, ["x", "y", *extra], *((*point, *extra.values()) for point in xy)]
    flags = {"columns": ["x=x,y=y"], "image": "a", "reader": "r"} | flags
    import_exports(save(data.parent / "gaze.tsv", "", rows, "\t"), data, **flags)
    return gaze_of(data)


@pytest.mark.parametrize("units", ["pix", "height", "norm"])
@pytest.mark.parametrize("placement", ["fill", "fit", "0,0,1600,800", "0,0,1,1"])
def test_psychopys_units(data, units, placement):
    assert mapped(data, WRITTEN[units], units=units, screen="1600x800", placement=placement) == RIGHT


def test_height_units_need_the_screen_and_the_centre(data):
    with pytest.raises(GazeError, match="--screen 1920x1080"):
        mapped(data, WRITTEN["height"], units="height", placement="fill")
    with pytest.raises(GazeError, match="counts from the centre"):
        mapped(data, WRITTEN["height"], units="height", origin="top-left", **FILL)


@pytest.mark.parametrize("units", ["deg", "degFlatPos", "cm"])
def test_degrees_and_centimetres_are_refused_with_the_cure(data, units, capsys):
    assert main(["import", "gaze.csv", "--data", str(data), "--columns", "x=x", "y=y", "--units", units]) == 1
    assert "deg2pix and cm2pix" in capsys.readouterr().err


def test_psychopys_report_needs_its_units_and_no_other_format_takes_them(tmp_path, data):
    export, flags = fake.psychopy_iohub(tmp_path, scene())
    with pytest.raises(GazeError, match="Give --units pix, height or norm"):
        import_exports(export, data, **flags | {"units": None})
    with pytest.raises(GazeError, match="Leave out --units"):
        import_exports(fake.tobii_pro_lab(tmp_path, scene())[0], data, units="pix")


@pytest.mark.parametrize(
    ("written", "units", "origin", "cure"),
    [
        ("fraction", "screen_px", "top-left", "cannot be pixels. Give --units image_fraction or screen_fraction"),
        ("fraction", "image_px", "top-left", "cannot be pixels"),
        ("height", "pix", None, "cannot be pixels. Give --units height or norm"),
        ("px", "screen_fraction", "top-left", "Give --units screen_px"),
        ("px", "image_fraction", "top-left", "Give --units screen_px"),
        ("pix", "norm", None, "Give --units screen_px"),
        ("pix", "screen_px", "top-left", "Give --origin center-up"),
        ("px", "screen_px", "center-up", "Give --origin top-left"),
        ("height", "screen_fraction", "center-up", "Give --units height"),
        ("norm", "screen_fraction", "top-left", "--units norm"),
        ("norm", "height", None, "Give --units norm"),
        ("percent", "screen_px", "top-left", "too small for pixels.*--screen 100x100"),
        ("degrees", "pix", None, "too small for pixels.*deg2pix"),
        ("px", "image_px", "top-left", "do not fit on the image, of 400x200"),
    ],
)
def test_positions_that_cannot_be_what_the_flags_claim(data, written, units, origin, cure):
    with pytest.raises(GazeError, match=f"gaze.tsv: its positions.*{cure}"):
        mapped(data, WRITTEN[written], units=units, origin=origin, max_dropped=1, **FILL)
    assert not (data / "fixations.csv").exists()


def test_a_screen_too_small_for_the_gaze(data):
    with pytest.raises(GazeError, match="do not fit on the screen, of 1024x600"):
        mapped(data, WRITTEN["px"], units="screen_px", origin="top-left", screen="1024x600", placement="fill")


@pytest.mark.parametrize("placement", ["center", "0,0,3200,1600"])
def test_an_image_larger_than_the_screen(tmp_path, placement):
    data = data_folder(tmp_path, {"a.png": (3200, 1600)})
    with pytest.raises(GazeError, match=r"wider and higher than the screen\. Give fit"):
        mapped(data, WRITTEN["pix"], units="pix", screen="1600x800", placement=placement)


def test_a_glance_at_the_keyboard_leaves_height_units_as_they_are(data):
    assert mapped(data, [*WRITTEN["height"], (0.1, -0.7)], units="height", **FILL) == RIGHT


def test_one_readers_fractions_among_pixels_are_found(tmp_path, data):
    rows = [(reader, *point) for reader in ("px", "fraction") for point in WRITTEN[reader]]
    flags = {"columns": ["reader=r,x=x,y=y"], "units": "screen_px", "origin": "top-left", "image": "a"}
    with pytest.raises(GazeError, match="cannot be pixels"):
        import_exports(save(tmp_path / "g.csv", "r,x,y", rows), data, **flags, **FILL)


def test_glances_off_the_screen_are_only_dropped_and_the_flags_can_be_trusted(data):
    away = [(-200, 400), (800, 1000)]
    assert mapped(data, [*WRITTEN["px"], *away], units="screen_px", origin="top-left", **FILL) == RIGHT
    (data / "fixations.csv").unlink()
    assert mapped(data, [(0, 0.8)], units="pix", trust_flags=True, **FILL) == [("a.png", 0.5, 0.499)]


@pytest.mark.parametrize(
    "sizes",
    [
        {"extra": {"ScreenWidth": 1600, "screen_height [px]": 800}},
        {"extra": {"screen_res_x": 1600, "screen_res_y": 800}},
        {"extra": {"resolution": "[1600, 800]"}},
        {"above": [["# Screen resolution: 1600 x 800"]]},
    ],
)
def test_a_tables_own_screen_is_used_and_defended(data, sizes):
    flags = {"units": "screen_px", "origin": "top-left", "placement": "fill", **sizes}
    assert mapped(data, WRITTEN["px"], **flags) == RIGHT
    with pytest.raises(GazeError, match="records a screen of 1600x800, but --screen is 3200x1600"):
        mapped(data, WRITTEN["px"], screen="3200x1600", **flags)
    assert mapped(data, WRITTEN["px"], screen="3200x1600", trust_flags=True, **flags)[0] == ("a.png", 0.1, 0.15)


def test_thousands_marks_are_not_decimal_marks(data):
    flags = {"units": "screen_px", "origin": "top-left", "placement": "fill"}
    assert mapped(data, WRITTEN["px"], extra={"screen_width": "1.600", "screen_height": 800}, **flags) == RIGHT
    found = mapped(data, [(320, 240), ("1.280", 720), (960, 80)], screen="1600x800", **flags)
    assert [row[1:] for row in found[-3:]] == [(0.2, 0.3), (0.8, 0.9), (0.6, 0.1)]
    with pytest.raises(GazeError, match="thousands mark"):
        mapped(data, [(320, 240), ("1.283", 720), (960, 80)], screen="1600x800", **flags)


def test_sizes_in_centimetres_or_words_are_passed_over(data):
    extra = {"screen_width": 53, "screen_height": 30, "image_width": "auto", "image_height": "auto"}
    assert mapped(data, WRITTEN["px"], extra=extra, units="screen_px", origin="top-left", **FILL) == RIGHT


def test_a_tables_own_image_size_stands_for_a_resized_copy(data):
    extra = {"image_width": 200, "image_height": 100}
    assert mapped(data, UV * (200, 100), extra=extra, units="image_px", origin="top-left") == RIGHT
    flags = {"units": "pix", "screen": "1600x800", "placement": "center"}
    assert mapped(data, CENTRED * (200, 100), extra=extra, **flags)[-5:] == RIGHT


def test_a_tables_own_box_is_used(data):
    extra = {"MediaPosX": 300, "MediaPosY": 100, "MediaWidth": 800, "MediaHeight": 400}
    assert mapped(data, UV * (800, 400) + (300, 100), extra=extra, units="screen_px", origin="top-left") == RIGHT


def test_a_tables_own_units_are_defended(data):
    with pytest.raises(GazeError, match="gives its units as height, but --units is norm"):
        mapped(data, WRITTEN["height"], extra={"units": "height"}, units="norm", **FILL)


RECORDING_THEIR_BOX = [
    *(fake.tobii_pro_lab, fake.tobii_pro_lab_old, fake.tobii_studio, fake.tobii_studio_2),
    *(fake.eyelink_imgload, fake.egd_cxr_with_padding, fake.jspsych),
]


@pytest.mark.parametrize("write", RECORDING_THEIR_BOX)
def test_a_placement_must_agree_with_the_export(tmp_path, data, write):
    export, flags = write(tmp_path, s := scene())
    with pytest.raises(GazeError, match="at 300,100 with 1000x800 pixels, which contradicts --placement fit"):
        import_exports(export, data, **flags, screen="1920x1080", placement="fit")
    import_exports(export, data, **flags | s.placed)
    assert stored(data)["x"].to_numpy() == pytest.approx(s.on_image["u"], abs=1e-5)
    import_exports(export, data, **flags, placement="200,100,1000,800", trust_flags=True, max_dropped=1)
    assert stored(data).at[0, "x"] == pytest.approx(s.on_image["u"].iloc[0] + 0.1, abs=1e-5)


@pytest.mark.parametrize("write", [fake.eyelink_variables, fake.bids, fake.tobii_studio_2, fake.egd_cxr_with_padding])
def test_a_screen_must_agree_with_the_export(tmp_path, data, write):
    export, flags = write(tmp_path / "export", scene())
    with pytest.raises(GazeError, match="records a screen of 1920x1080, but --screen is 1280x1024"):
        import_exports(export, data, **flags, screen="1280x1024")


def test_an_image_of_another_shape_is_refused_unless_it_was_stretched(tmp_path):
    data = data_folder(tmp_path, {"a.png": (224, 224), "b.png": (224, 224)})
    export, flags = fake.reflacx(tmp_path / "export", s := scene())
    with pytest.raises(GazeError, match=r"had 3200x1600 pixels.*224x224.*--stretched"):
        import_exports(export, data, **flags)
    import_exports(export, data, **flags, stretched=True, max_dropped=1)
    assert stored(data)["y"].to_numpy() == pytest.approx(s.on_image["v"], abs=1e-5)


def test_fractions_under_data_viewers_names(tmp_path, data):
    header, rows = "IMAGE,CURRENT_FIX_X,CURRENT_FIX_Y", [("a.jpg", *uv) for uv in UV]
    with pytest.raises(GazeError, match=r"cannot be pixels.*--columns.*--units image_fraction"):
        import_exports(save(tmp_path / "f.csv", header, rows), data, reader="r", **FILL)
    export = save(tmp_path / "f.csv", header + ",IMAGE_HEIGHT,IMAGE_WIDTH", [(*row, 600.0, 1200.0) for row in rows])
    for flags in ({}, FILL):
        import_exports(export, data, reader="r", **flags)
        assert gaze_of(data) == RIGHT


@pytest.mark.parametrize("renamed", [False, True])
def test_egd_ids_that_are_cut_short_find_their_padding(tmp_path, renamed):
    whole = {"a": "1a2b3c-4d5e6f", "b": "7a8b9c-0d1e2f"}
    data = data_folder(tmp_path, {f"{whole['a']}.png": (50, 40), "x.png" if renamed else f"{whole['b']}.png": (50, 40)})
    export, flags = fake.egd_cxr_with_padding(tmp_path, s := scene())
    sheet = pd.read_csv(tmp_path / "master_sheet.csv").replace(whole)
    sheet.to_csv(tmp_path / "master_sheet.csv", index=False)
    export.write_text(export.read_text().replace(",a,", f",{whole['a']},").replace(",b,", ",7a8b9c-0d,"))
    if renamed:
        flags["names"] = save(tmp_path / "names.csv", "name,image", [("7a8b9c-0d", "x")])
    import_exports(export, data, **flags)
    np.testing.assert_allclose(stored(data)[["x", "y"]], s.on_image[["u", "v"]], atol=1e-5)
    sheet[1:].to_csv(tmp_path / "master_sheet.csv", index=False)
    with pytest.raises(GazeError, match=r"has no row in .*master_sheet\.csv"):
        import_exports(export, data, **flags, placement="fit")


@pytest.mark.parametrize("left_out", ["", "Eye movement|Gaze event", "Mapped eye"])
def test_glasses_are_cut_by_the_snapshots_own_events(tmp_path, data, left_out):
    """The head moves during the first fixation, and the scene camera sees the other two as one."""
    events = [("Fixation", 1, 1)] * 5 + [("Saccade", 1, 1)] + [("Fixation", 2, 1)] * 5 + [("Saccade", 2, 0)]
    events += [("Fixation", 3, 2)] * 6 + [("Fixation", 3, 0)] + [("Fixation", 3, 3)] * 4
    rows = [
        (20_000 * n, "Ann", kind, index, 999, "Fixation" if own else "Saccade", own, *[160 * own or ""] * 2, 1600, 800)
        for n, (kind, index, own) in enumerate(events)
    ]
    header = "Recording timestamp,Participant name,Eye movement type,Eye movement type index,Gaze event duration"
    names = ("Mapped eye movement type", "Mapped eye movement type index", "Mapped fixation X", "Mapped fixation Y")
    table = pd.DataFrame(rows, columns=[*header.split(","), *(f"{name} [a]" for name in (*names, "Width", "Height"))])
    table.drop(columns=table.filter(regex=left_out or "^$").columns).to_csv(tmp_path / "g.tsv", sep="\t", index=False)
    import_exports(tmp_path / "g.tsv", data)
    expected = [[0.1, 0.2, 0, 200], [0.2, 0.4, 240, 100], [0.3, 0.6, 380, 60]]
    np.testing.assert_allclose(stored(data)[["x", "y", "start_ms", "duration_ms"]], expected)


@pytest.mark.parametrize("pair", ["({}, {})", "[{} {}]", "{};{}", "(np.float64({}), np.float64({}))"])
def test_x_and_y_from_one_cell(tmp_path, data, pair):
    rows = [(n, pair.format(*uv)) for n, uv in enumerate([*UV, ("nan", "nan")])] + [(9, "None")]
    flags = {"columns": ["x=gaze,y=gaze"], "units": "image_fraction", "origin": "top-left", "reader": "r"}
    import_exports(save(tmp_path / "a.tsv", "n,gaze", rows, "\t"), data, **flags)
    assert gaze_of(data) == RIGHT


@pytest.mark.parametrize(
    ("cell", "y", "message"),
    [
        (str([{"x": 1, "y": 2}] * 300), "g", "holds no pair"),
        (str([0.5] * 300), "n", "holds several values in a cell"),
        ("word " * 900, "n", "is not a number"),
    ],
    ids=["samples", "list", "text"],
)
def test_huge_cells_get_one_short_line(tmp_path, data, cell, y, message):
    export = save(tmp_path / "a.tsv", "n,g", [(n, cell) for n in range(30)], "\t")
    with pytest.raises(GazeError, match=f"row 2: .*{message}") as error:
        import_exports(export, data, columns={"x": "g", "y": y}, units="pix", reader="r")
    assert len(str(error.value)) < len(str(export)) + 200 and "\n" not in str(error.value)


def test_a_long_webgazer_trial_is_read_and_a_cut_one_is_refused(tmp_path, data):
    s = scene(each=1)
    s.fixations.loc[1, ["start", "end"]] = 5000, 40_000
    export, _ = fake.jspsych(tmp_path, s)
    import_exports(export, data)
    assert stored(data)["duration_ms"].max() == pytest.approx(35_000, abs=10)
    export.write_text(export.read_text().replace("}]", "", 1))
    with pytest.raises(GazeError, match="row 2: webgazer_data must be a JSON list"):
        import_exports(export, data)


def test_a_start_follows_from_the_end_and_the_duration(tmp_path, data):
    flags = {"units": "image_fraction", "origin": "top-left", "time_unit": "s", "reader": "r"}
    export = save(tmp_path / "a.csv", "x,y,t,d", [(0.1, 0.1, 3.5, 0.25)])
    import_exports(export, data, columns=["x=x,y=y,end=t,duration=d"], **flags)
    assert list(stored(data).loc[0, ["start_ms", "duration_ms"]]) == [3250, 250]
