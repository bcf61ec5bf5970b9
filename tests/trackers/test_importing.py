"""Placement, names, and what an import does to the folder."""

import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import lookalikes as fake
import pandas as pd
import pytest
from lookalikes import CORE, core_rows, data_folder, save, scene, stored

from gaze_core.data.folder import read_folder
from gaze_core.errors import GazeError
from gaze_core.trackers import store
from gaze_core.trackers.importing import import_exports
from gaze_vit.cli import main

WHOLE = {"image": "a", "reader": "Ann", "placement": "fill"}


@pytest.fixture
def data(tmp_path):
    return data_folder(tmp_path)


def surface_file(path, seed=0):
    """Six fixations, all on the surface."""
    return save(path, CORE, core_rows(scene(seed, box=(300, 200, 1000, 600), each=3).rows))


def readings(data):
    return stored(data).groupby(["image", "reader", "trial"], sort=False).size().to_dict()


def one_point(tmp_path, data, xy, units="screen_px", origin="top-left", **flags):
    export = save(tmp_path / "p.csv", "x,y", [xy])
    import_exports(export, data, image="a", reader="r", columns=["x=x", "y=y"], units=units, origin=origin, **flags)
    return list(stored(data).loc[0, ["x", "y"]])


# a.png is 400x200. Fitted on 1000x1000, it stands at 0, 250 and is 1000x500.
@pytest.mark.parametrize(
    ("xy", "flags"),
    [
        ((250, 300), {"placement": "fit", "screen": "1000x1000"}),
        ((700, 30), {"placement": "fit", "screen": "1700x300"}),
        ((250, 100), {"placement": "fill", "screen": "1000x1000"}),
        ((400, 420), {"placement": "center", "screen": "1000x1000"}),
        ((150, 90), {"placement": "100,50,200,400"}),
        ((250, 700), {"placement": "fit", "screen": "1000x1000", "origin": "bottom-left"}),
        ((750, 700), {"placement": "fit", "screen": "1000x1000", "origin": "bottom-right"}),
        ((-250, -200), {"placement": "fit", "screen": "1000x1000", "origin": "center-down"}),
        ((625, 50), {"placement": "0.5,0,0.5,0.5", "screen": "1000x1000"}),
        ((0.625, 0.95), {"placement": "0.5,0,0.5,0.5", "units": "screen_fraction", "origin": "bottom-left"}),
        ((0.25, 0.3), {"placement": "fit", "screen": "1000x1000", "units": "screen_fraction"}),
        ((100, 180), {"units": "image_px", "origin": "bottom-left"}),
    ],
)
def test_placement(tmp_path, data, xy, flags):
    assert one_point(tmp_path, data, xy, **flags) == pytest.approx([0.25, 0.1])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "Give --placement"),
        ({"placement": "fill"}, "--screen"),
        ({"placement": "fit", "units": "screen_fraction"}, "--screen"),
        ({"placement": "0,0,500,500", "origin": "bottom-left"}, "--screen"),
        ({"placement": "fit", "screen": "1000x1000"}, "(?s)No fixation lies on an image.*1 off the image"),
        ({"placement": "1,2,3"}, "--placement is '1,2,3'"),
        ({"screen": "wide"}, "--screen is 'wide'"),
        ({"origin": None}, "needs --origin"),
    ],
)
def test_placement_is_never_guessed_and_the_letterbox_is_not_the_image(tmp_path, data, flags, message):
    with pytest.raises(GazeError, match=message):
        one_point(tmp_path, data, (500, 100), **flags)
    assert not (data / "fixations.csv").exists()


def test_a_study_of_many_files_is_one_command(tmp_path, capsys):
    data = data_folder(tmp_path, {f"od/eye_{number:02}.png": (40, 20 + number) for number in range(4)})
    for seed in range(12):
        surface_file(tmp_path / f"study/dr_{'xyz'[seed % 3]}_eye_{seed // 3:02}.csv", seed)
    arguments = [str(tmp_path / "study"), "--data", str(data), "--placement", "fill", "--pattern", "{reader}_{image}"]
    assert main(["import", *arguments[:3], *arguments[5:]]) == 1
    message = capsys.readouterr().err
    assert message.count("Give --placement") == 1 and "The same goes for 11 other files." in message
    assert main(["import", *arguments]) == 0
    assert "4 images by 3 readers: 12 new" in capsys.readouterr().out
    save(data / "labels.csv", "image,label", [(f"eye_{number:02}", number % 2) for number in range(4)])
    for case in read_folder(data).cases:
        assert [(reading.reader, len(reading.xy)) for reading in case.readings] == [(f"dr_{r}", 6) for r in "xyz"]


def test_a_surface_named_after_its_image_but_not_a_numbered_folder(tmp_path):
    data = data_folder(tmp_path, {"000.png": (4, 4), "b.png": (4, 4)})
    import_exports(surface_file(tmp_path / "000/fixations_on_surface_b.csv"), data, reader="Ann", placement="fill")
    assert readings(data) == {("b.png", "Ann", 1): 6}
    with pytest.raises(GazeError, match="does not say which of the images"):
        import_exports(surface_file(tmp_path / "000/fixations_on_surface_S.csv"), data, reader="Ann", placement="fill")


def test_two_surfaces_cannot_both_be_the_image(tmp_path, data):
    folder, flags = fake.pupil_core(tmp_path, scene())
    surface_file(folder / "surfaces/fixations_on_surface_Keyboard.csv")
    with pytest.raises(GazeError, match="surfaces 'Keyboard' and 'Screen'"):
        import_exports(folder, data, **flags)


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ([(0, "a.png", 0, ""), (2, "b", 0, ""), (4, "a", 0, "")], {("a.png", 1): 2, ("b.png", 1): 2, ("a.png", 2): 2}),
        ([(1, "a.png", 0.2, ""), (3, "rating", 0, "")], {("a.png", 1): 2}),
        ([(0, "a.png", 3, ""), (1, "key", 0, "")], {("a.png", 1): 3}),
        ([(0, "start", 0, "a"), (1, "end", 0, "a"), (4, "start", 0, "b")], {("a.png", 1): 1, ("b.png", 1): 2}),
        ([(0, "a_start", 0, ""), (2, "start b", 0, ""), (2, "a_end", 0, "")], {("a.png", 1): 2, ("b.png", 1): 4}),
    ],
)
def test_annotations(tmp_path, data, marks, expected):
    rows = [(0, 0, second, second + 0.2, 200, 1, 0.1 * second, 0.5, 0, 0, True) for second in range(6)]
    save(tmp_path / "annotations.csv", "timestamp,label,duration,scan", marks)
    import_exports(save(tmp_path / "surfaces/f.csv", CORE, rows), data, reader="r", placement="fill")
    assert {(image, trial): count for (image, _, trial), count in readings(data).items()} == expected


@pytest.mark.parametrize(
    ("header", "rows", "outcome"),
    [
        ("start,end,image,reader", [(-2, 0, "a", "ann"), (-2, 0, "b", "Bo")], {("a.png", "Ann"), ("b.png", "Bo")}),
        (
            "Start (ms),End (ms),Image,File",
            [(-2000, 0, "b", "Ann/f.csv"), (-2000, 0, "a", "Bo")],
            {("b.png", "Ann"), ("a.png", "Bo")},
        ),
        ("start,end,image", [(-2, 0, "a")], "several recordings"),
        ("start,end,image,reader", [(-2, 0, "a", "Ann")], "no row for .*'Bo'"),
        ("start,end,image,reader", [(-2, 0, "a", "Ann"), (-1, 1, "b", "Ann")], "row 3: it starts before"),
        ("start,end,image,reader", [(900, 901, "a", "Ann")], "clock runs from -1.96"),
        (
            "start,end,image,reader",
            [(-2, 0, "a\u200b", "Ann\x00"), (-2, 0, "b", "Bo")],
            {("a.png", "Ann"), ("b.png", "Bo")},
        ),
        ("start,end,image", [], "no rows under its header"),
        ("start,end,image", [(2, 1, "a")], "row 2: it needs"),
        ("start,end,image", [(1, 2, "aa.png")], "Did you mean 'a.png'"),
    ],
)
def test_a_table_of_times(tmp_path, data, header, rows, outcome):
    exports = [surface_file(tmp_path / name / "f.csv", seed) for seed, name in enumerate(["Ann", "Bo"])]
    flags = {"times": save(tmp_path / "times.csv", header, rows), "pattern": "{reader}/*", "placement": "fill"}
    if isinstance(outcome, str):
        with pytest.raises(GazeError, match=outcome):
            import_exports(exports, data, **flags)
    else:
        import_exports(exports, data, **flags)
        assert {key[:2] for key in readings(data)} == outcome


def test_times_cannot_cut_a_clock_that_restarts(tmp_path, data):
    export, flags = fake.eyelink_data_viewer(tmp_path, scene())
    with pytest.raises(GazeError, match="clock starts again"):
        import_exports(export, data, times=save(tmp_path / "t.csv", "start,end,image", [(0, 900, "a")]), **flags)


@pytest.mark.parametrize("write", [fake.tobii_pro_lab, fake.eyelink_variables, fake.pupil_core, fake.smi_events])
def test_one_name_cannot_stand_for_several_images(tmp_path, data, write):
    export, flags = write(tmp_path / "export", scene())
    with pytest.raises(GazeError, match="holds several images"):
        import_exports(export, data, image="a", **flags)


def test_one_name_cannot_stand_for_several_readers(tmp_path, data):
    export, _ = fake.tobii_pro_lab(tmp_path, scene())
    export.write_text(
        export.read_text() + fake.tobii_pro_lab(tmp_path / "2", scene(1))[0].read_text().replace("Ann", "Bo")
    )
    with pytest.raises(GazeError, match=r"several readers \('Ann', 'Bo'\)"):
        import_exports(export, data, reader="Cy")
    import_exports(export, data)
    assert len(readings(data)) == 4


@pytest.mark.parametrize("write", [fake.tobii_pro_lab, fake.eyelink_variables, fake.pupil_core])
def test_an_unknown_image_stops_the_import_unless_ignored(tmp_path, write):
    data = data_folder(tmp_path, {"a.pdf": (400, 200), "bb.png": (300, 300)})
    export, flags = write(tmp_path / "export", scene())
    with pytest.raises(GazeError, match=r"no image 'b\.png'.*Did you mean 'bb\.png'.*--ignore"):
        import_exports(export, data, **flags)
    result = import_exports(export, data, ignore=["b"], max_dropped=0.7, **flags)
    assert result.files[0].dropped["while no image was shown"] == 6
    assert set(stored(data)["image"]) == {"a.pdf"}


def test_renamed_images(tmp_path):
    data = data_folder(tmp_path, {"a.png": (300, 300), "b.png": (400, 200)})
    export, _ = fake.tobii_pro_lab(tmp_path, s := scene())
    import_exports(export, data, names=save(tmp_path / "n.csv", "name,image", [("a", "b"), ("B.png", "a.png")]))
    assert list(stored(data)["image"]) == list(s.on_image["image"].map({"a.png": "b.png", "b.png": "a.png"}))


def test_without_times_a_repeated_row_counts_once_and_a_return_stays(tmp_path, data):
    export = save(tmp_path / "a.csv", "x,y", [(0.1, 0.1), (0.1, 0.1), (1.0, 0.0), (0.1, 0.1), (1.001, 0.5)])
    import_exports(export, data, reader="r", columns=["x=x,y=y"], units="image_fraction", origin="top-left")
    assert list(stored(data)["x"]) == [0.1, 1.0, 0.1]


def test_numbers_name_images_only_when_asked(tmp_path):
    data = data_folder(tmp_path, {"1.png": (4, 4), "2.png": (4, 4)})
    export = save(
        tmp_path / "r.xls",
        "RECORDING_SESSION_LABEL,TRIAL_INDEX,CURRENT_FIX_X,CURRENT_FIX_Y,scan",
        [("Ann", 1, 5, 5, 2)],
        "\t",
    )
    with pytest.raises(GazeError, match=r"--image_column with one of .*'scan'"):
        import_exports(export, data, placement="0,0,10,10")
    import_exports(export, data, placement="0,0,10,10", image_column="Scan")
    assert readings(data) == {("2.png", "Ann", 1): 1}


@pytest.mark.parametrize("write", [fake.pupil_core, fake.tobii_pro_lab, fake.neon_gaze])
def test_importing_again_changes_nothing_even_from_another_place(tmp_path, data, write):
    for place in ("here", "here", "there"):
        export, flags = write(tmp_path / place, scene())
        before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in data.glob("*.csv")]
        result = import_exports(export, data, **flags)
    assert result.readings == {"unchanged": 2}
    assert before == [(file.read_bytes(), file.stat().st_mtime_ns) for file in data.glob("*.csv")]


def test_other_flags_correct_a_file_and_another_viewing_is_a_new_trial(tmp_path, data):
    first = surface_file(tmp_path / "f.csv")
    import_exports(first, data, **WHOLE | {"image": "b", "reader": "Wrong"})
    assert import_exports(first, data, **WHOLE).readings == {"new": 1, "removed": 1}
    x = stored(data)["x"]
    moved = shutil.copy(first, tmp_path / "moved.csv")
    assert import_exports(moved, data, **WHOLE | {"placement": "0,0,2,1"}).readings == {"replaced": 1}
    assert list(stored(data)["x"]) == pytest.approx(list(x / 2), abs=1e-6)
    import_exports(surface_file(tmp_path / "moved.csv", seed=1), data, **WHOLE)
    assert readings(data) == {("a.png", "Ann", 1): 6, ("a.png", "Ann", 2): 6}


def test_a_recording_exported_twice_counts_once(tmp_path, data):
    pd.read_csv(surface_file(tmp_path / "exports/000/f.csv")).round(3).iloc[3:].to_csv(tmp_path / "exports/001.csv")
    import_exports(tmp_path / "exports", data, **WHOLE)
    assert len(readings(data)) == 1
    assert import_exports(tmp_path / "exports", data, **WHOLE).readings == {"unchanged": 1}


def test_an_export_with_a_corrected_surface_replaces_the_first(tmp_path, data):
    right = pd.read_csv(surface_file(tmp_path / "exports/001/f.csv"))
    (tmp_path / "exports/000").mkdir()
    right.assign(norm_pos_y=1 - right["norm_pos_y"]).to_csv(tmp_path / "exports/000/f.csv", index=False)
    import_exports(tmp_path / "exports/000", data, **WHOLE)
    upside_down = stored(data)["y"]
    assert import_exports(tmp_path / "exports", data, **WHOLE).readings == {"replaced": 1}
    assert list(stored(data)["y"]) == pytest.approx(list(1 - upside_down), abs=2e-6)
    assert import_exports(tmp_path / "exports", data, **WHOLE).readings == {"unchanged": 1}


def test_evenly_spaced_times_do_not_make_two_viewings_one(tmp_path, data):
    for y in (0.2, 0.8):
        rows = [(0, 0, n, n / 4, 200, 1, n / 10, y, 0, 0, True) for n in range(8)]
        import_exports(save(tmp_path / f"{y}.csv", CORE, rows), data, **WHOLE)
    assert readings(data) == {("a.png", "Ann", 1): 8, ("a.png", "Ann", 2): 8}


def test_zeros_that_a_spreadsheet_dropped_change_no_name(tmp_path, data):
    times = save(tmp_path / "times.csv", "reader,start,end,image", [(7, -2, 9, 3)])
    flags = {"times": times, "names": save(tmp_path / "names.csv", "name,image", [("003", "b")]), "placement": "fill"}
    import_exports(surface_file(tmp_path / "f.csv"), data, reader="007", **flags)
    stored(data).assign(reader=7).to_csv(data / "fixations.csv", index=False)
    assert import_exports(surface_file(tmp_path / "moved.csv"), data, reader="007", **flags).readings == {
        "unchanged": 1
    }
    assert readings(data) == {("b.png", "7", 1): 6}


def test_an_export_without_fixations_is_not_blamed_on_the_placement(tmp_path, data):
    with pytest.raises(GazeError, match=r"hold no fixations.*fixation detector turned on"):
        import_exports(save(tmp_path / "f.csv", CORE, []), data, **WHOLE)


def test_a_persons_own_rows_and_columns_stay(tmp_path, data):
    save(
        data / "fixations.csv",
        "Image,Reader,X,Y,note",
        [("a", "ann", 0.5, 0.125, "é"), ("gone", "007", 0.1, 0.2, "")],
        ";",
        ",",
        "cp1252",
    )
    import_exports(surface_file(tmp_path / "f.csv"), data, **WHOLE)
    import_exports(surface_file(tmp_path / "g.csv", 1), data, **WHOLE | {"reader": "=1+1"})
    table = stored(data).fillna({"note": ""})
    assert table.loc[:1, ["image", "reader", "x", "y", "note"]].to_numpy().tolist() == [
        ["a", "ann", 0.5, 0.125, "é"],
        ["gone", "007", 0.1, 0.2, ""],
    ]
    assert list(table["trial"][2:]) == [2] * 6 + [1] * 6 and table["reader"].iloc[-1] == "'=1+1"
    assert import_exports(tmp_path / "g.csv", data, **WHOLE | {"reader": "=1+1"}).readings == {"unchanged": 1}


def test_imports_at_the_same_time_lose_nothing(tmp_path, data):
    def add(seed):
        import_exports(surface_file(tmp_path / f"{seed}.csv", seed), data, **WHOLE | {"reader": f"r{seed}"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(8)))
    assert len(readings(data)) == 8


def test_colleagues_who_import_at_the_same_time_lose_nothing(tmp_path, data, monkeypatch):
    """Each account has its own cache. The second import starts when the first has read the table."""
    write, others = store.write_table, []

    def write_late(*arguments):
        monkeypatch.setattr(store, "write_table", write)
        monkeypatch.setenv("GAZE_VIT_CACHE", str(tmp_path / "her cache"))
        export = surface_file(tmp_path / "hers.csv", 1)
        others.append(pool.submit(import_exports, export, data, **WHOLE | {"reader": "Bo"}))
        wait(others, timeout=1)
        write(*arguments)

    monkeypatch.setattr(store, "write_table", write_late)
    with ThreadPoolExecutor(1) as pool:
        import_exports(surface_file(tmp_path / "mine.csv"), data, **WHOLE)
    assert others[0].result() and {reader for _, reader, _ in readings(data)} == {"Ann", "Bo"}


def test_a_failed_or_killed_import_leaves_the_table_as_it_was(tmp_path, data, capsys):
    import_exports(surface_file(tmp_path / "f.csv"), data, **WHOLE)
    before = (data / "fixations.csv").read_bytes()
    good = ["import", "--data", str(data), "--image", "b", "--reader", "Bo", "--placement", "fill"]
    good.append(str(surface_file(tmp_path / "g.csv", 1)))
    assert main([*good, str(save(tmp_path / "bad.csv", "a,b", [(1, 2)])), "absent.csv"]) == 1
    message = capsys.readouterr().err
    assert "bad.csv is not a known" in message and "no file or folder absent.csv" in message
    assert sorted(path.name for path in data.iterdir()) == ["fixations.csv", "images"]
    die = "import os, pathlib, gaze_vit.cli as c; pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9); c.main()"
    assert subprocess.run([sys.executable, "-c", die, *good], check=False).returncode == -signal.SIGKILL
    assert (data / "fixations.csv").read_bytes() == before
    assert main(good) == 0 and len(readings(data)) == 2
    assert sorted(path.name for path in data.iterdir()) == ["fixations.csv", "images"]


def test_seconds_are_not_taken_for_milliseconds(tmp_path, data):
    export = save(tmp_path / "s.csv", "x,y,d", [(0.2, 0.3, 0.25), (0.6, 0.7, 0.4)])
    flags = {"columns": ["x=x", "y=y", "duration=d"], "units": "image_fraction", "origin": "top-left"}
    with pytest.raises(GazeError, match="--time_unit s"):
        import_exports(export, data, image="a", reader="r", time_unit="ms", **flags)
