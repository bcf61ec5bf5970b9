"""A blink or a lost sample is never a fixation, and an import does not quietly lose most of its gaze."""

import gzip

import lookalikes as fake
import numpy as np
import pandas as pd
import pytest
from lookalikes import CORE, data_folder, gaze_of, save, scene, stored

from gaze_core.errors import GazeError
from gaze_core.trackers.importing import import_exports
from gaze_vit.cli import main

FLAGS = {"units": "image_px", "origin": "top-left", "time_unit": "ms", "reader": "r"}
FIRST, SECOND = ("a.png", 0.25, 0.25), ("a.png", 0.75, 0.5)


@pytest.fixture
def data(tmp_path):
    return data_folder(tmp_path)


def blink(data, lost, marks={}, noise=0.0, x="x", columns="", **flags):  # noqa: B006
    """Two fixations of 300 ms around a blink of 200 ms, in which the position is `lost`. `marks` are (seen, lost)."""
    jitter = np.random.default_rng(0).normal(0, noise, (80, 2))
    xy = np.array([(100, 50)] * 50 + [(300, 100)] * 30) + jitter
    rows = [
        (10 * n, *((lost or xy[29]) if 30 <= n < 50 else xy[n]), *(mark[30 <= n < 50] for mark in marks.values()))
        for n in range(80)
    ]
    export = save(data.parent / "a.csv", ",".join(["t", x, "y", *marks]), rows)
    import_exports(export, data, columns=[f"time=t,x={x},y=y{columns}"], **FLAGS | flags)
    return stored(data)[["x", "y", "start_ms", "duration_ms"]].to_numpy()


def assert_two_fixations(found):
    np.testing.assert_allclose(found, [[0.25, 0.25, 0, 290], [0.75, 0.5, 500, 290]], atol=0.002)


@pytest.mark.parametrize("lost", [(0, 0), (-1, -1), ("NaN", "NaN"), (-32768, -32768), (1e8, 1e8), (9999, 9999)])
def test_placeholders_among_samples(data, lost):
    assert_two_fixations(blink(data, lost))


@pytest.mark.parametrize("lost", [(0, 0), (-1, -1)])
def test_placeholders_at_the_centre(data, lost):
    assert len(blink(data, lost, units="pix", origin=None, screen="1600x800", placement="fill")) == 2


@pytest.mark.parametrize(
    "marks",
    [
        {"valid": (1, 0)},
        {"is_valid": (True, False)},
        {"Validity": ("Valid", "Invalid")},
        {"ValidityLeft": (4, 4), "ValidityRight": (0, 4)},
        {"left_gaze_point_validity": (0, 0), "right_gaze_point_validity": (1, 0)},
        {"blink": (0, 1)},
        {"confidence": (0.9, 0.2)},
        {"pupil_size": (3.1, 0)},
        {"event_type": ("Fixation", "Blink")},
        {"status": (0, 22)},
    ],
    ids=str,
)
@pytest.mark.parametrize("lost", [(200, 150), None])
def test_columns_that_mark_a_loss(data, marks, lost):
    assert_two_fixations(blink(data, lost, marks))


def test_one_eyes_position_goes_by_that_eyes_flag(data):
    assert_two_fixations(blink(data, (200, 150), {"left_valid": (1, 0), "right_valid": (0, 1)}, x="left_x"))


def test_a_flag_of_any_name(data):
    assert_two_fixations(blink(data, (200, 150), {"Güte": ("yes", "no")}, columns=",valid=Güte"))
    with pytest.raises(GazeError, match="row 2: 'blue' in 'q' says neither valid nor lost"):
        blink(data, (200, 150), {"q": ("blue", "no")}, columns=",valid=q")


@pytest.mark.parametrize(
    "marks", [{"confidence": (0.3, 0.3)}, {"cue_validity": ("valid", "invalid")}, {"ValidityLeft": (0.0, 0.0)}], ids=str
)
def test_columns_that_mark_none(data, marks):
    assert len(blink(data, (200, 150), marks)) == 3


def test_a_position_held_through_a_blink(data):
    assert_two_fixations(blink(data, None, noise=0.3))
    assert blink(data, None, noise=0.3, trust_flags=True)[0, 3] == 500


def test_whole_pixels_that_repeat_are_not_held(tmp_path, data):
    xy = np.random.default_rng(1).normal((100, 50), 0.3, (300, 2)).round()
    export = save(tmp_path / "a.csv", "t,x,y", [(17 * n, *point) for n, point in enumerate(xy)])
    assert not import_exports(export, data, columns=["time=t,x=x,y=y"], **FLAGS).files[0].dropped


@pytest.mark.parametrize("between", [-1, 0, "NA"])
def test_lost_rows_do_not_pull_a_fixations_mean(tmp_path, data, between):
    rows = [(between, 7, 7), (1, 100, 50), (1, 0, 0), (1, 100, 50), (between, 200, 75), (2, 300, 100), (2, -1, -1)]
    import_exports(save(tmp_path / "a.csv", "n,x,y", rows), data, columns=["id=n,x=x,y=y"], **FLAGS)
    assert gaze_of(data) == [FIRST, SECOND]


def test_a_list_of_events_gives_its_fixations_only(tmp_path, data):
    rows = [("Fixation", 100, 50, 200), ("Saccade", 9, 9, 30), ("Blink", 9, 9, 90), ("Fixation", 300, 100, 200)]
    export = save(tmp_path / "a.csv", "Event,x,y,ms", [*rows, ("Fixation", 0, 0, -1)])
    import_exports(export, data, columns=["x=x,y=y,duration=ms"], **FLAGS)
    assert gaze_of(data) == [FIRST, SECOND]


@pytest.mark.parametrize("write", [fake.gazepoint, fake.smi_events, fake.eyelink_data_viewer, fake.imotions])
def test_a_vendors_fixation_at_zero_is_lost(tmp_path, data, write):
    s = scene(box=(0, 0, 1920, 1080))
    s.fixations.loc[0, ["x", "y", "fx", "fy"]] = 0.0
    export, flags = write(tmp_path, s)
    assert import_exports(export, data, **flags, max_dropped=1).files[0].dropped["without a position"] == 1
    assert len(stored(data)) == len(s.on_image) - 1


def test_zeros_do_not_pull_a_bids_fixation(tmp_path, data):
    export, flags = fake.bids(tmp_path / "export", s := scene())
    path = next(export.rglob("*eye1_physio.tsv.gz"))
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    save(path, "", [[line.split()[0] + "\t0\t0" if n % 5 == 2 else line] for n, line in enumerate(lines)])
    import_exports(export, data, **flags)
    np.testing.assert_allclose(stored(data)[["x", "y"]], s.on_image[["u", "v"]], atol=1e-5)


def test_a_second_viewing_with_the_same_ids_is_not_averaged_in(tmp_path, data):
    viewings = [("a", 100), ("b", 150), ("a", 300)]
    rows = [(image, n, x, 50 * n) for image, x in viewings for n in (1, 1, 2, 2)]
    import_exports(save(tmp_path / "g.csv", "s,n,x,y", rows), data, columns=["image=s,id=n,x=x,y=y"], **FLAGS)
    assert stored(data)[["trial", "x"]][::2].to_numpy().tolist() == [[1, 0.25], [1, 0.5], [2, 0.75]]


@pytest.mark.parametrize(
    ("row", "reason"),
    [(("a", 500, 50), "off the image"), (("a", "", ""), "without a position"), (("", 9, 9), "while no image")],
)
def test_losing_most_is_refused_until_it_is_meant(tmp_path, data, capsys, row, reason):
    export = save(tmp_path / "g.csv", "t,s,x,y", [(0, "a", 100, 50), *((t, *row) for t in (1, 2, 3))])
    flags = "--columns start=t image=s x=x y=y --units image_px --origin top-left --time_unit ms --reader r"
    command = ["import", str(export), "--data", str(data), *flags.split()]
    assert main(command) == 1 and not (data / "fixations.csv").exists()
    message = capsys.readouterr().err
    assert f"3 of 4 fixations would be dropped: 3 {reason}" in message and "--max_dropped 0.76" in message
    assert main([*command, "--max_dropped", "0.76"]) == 0 and gaze_of(data) == [FIRST]


def test_a_key_press_that_ends_the_image_is_no_other_screen(tmp_path, data):
    export = save(tmp_path / "f.csv", CORE, [(0, 0, n, n + 0.2, 200, 1, 0.1 * n, 0.5, 0, 0, True) for n in range(6)])
    save(tmp_path / "annotations.csv", "timestamp,label", [(0, "a.png"), (1, "key")])
    with pytest.raises(GazeError, match="5 of 6 fixations would be dropped"):
        import_exports(export, data, reader="r", placement="fill")
    assert import_exports(export, data, reader="r", placement="fill", ignore=["key"]).files[0].fixations == 1


def test_pupils_unconfident_samples_count_as_lost(tmp_path, data):
    folder, flags = fake.pupil_core_samples(tmp_path, scene())
    table = pd.read_csv(path := next(folder.rglob("gaze_positions*")))
    table.assign(confidence=np.where(table.index < 100, 0.9, 0.1)).to_csv(path, index=False)
    with pytest.raises(GazeError, match=r"samples would be dropped: \d+ without a position"):
        import_exports(path, data, **flags)


def test_samples_too_noisy_for_the_detector(tmp_path, data):
    xy = np.random.default_rng(0).normal((200, 100), [[0.5]] * 20 + [[15]] * 200)
    export = save(tmp_path / "a.csv", "t,x,y", [(20 * n, *point) for n, point in enumerate(xy)])
    with pytest.raises(GazeError, match=r"in no fixation.*raise --dispersion"):
        import_exports(export, data, columns=["time=t,x=x,y=y"], **FLAGS)
    import_exports(export, data, columns=["time=t,x=x,y=y"], dispersion=0.4, **FLAGS)
    assert stored(data)["duration_ms"].sum() > 4000


def test_a_status_column_without_rows(tmp_path, data):
    export = save(tmp_path / "a.csv", "time,duration,average_gaze_x,average_gaze_y,status", [])
    with pytest.raises(GazeError, match="hold no fixations"):
        import_exports(export, data, units="pix", reader="r")
