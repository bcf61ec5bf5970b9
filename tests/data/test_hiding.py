"""What is to be hidden is hidden: under any spelling, on every layout, and without a trace in the other pixels."""

import numpy as np
import pytest
from folders import make_folder, noise, sheet_folder
from PIL import Image, ImageDraw

from gaze_core import load_data
from gaze_core.data.folder import read_folder, read_tables
from gaze_core.errors import GazeError
from gaze_core.hub.pushing import push

EDGES = "name,left,top,right,bottom"
NAMES = [f"{n}.png" for n in range(8)]


@pytest.mark.parametrize("stem", ["regions", "region", "Regions ", "regoins", "regions.csv"])
@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [("Hide?", "x", ""), ("redact", "TRUE", "FALSE"), ("to be blanked", "1", "0"), ("visible", "no", "yes")],
)
def test_what_is_nearly_ours_is_taken(stem, column, yes, no, tmp_path):
    make_folder(tmp_path, **{stem: f"{EDGES},{column}\nname,0,0,1,0.5,{yes}\nscan,0,0.5,1,1,{no}\n"})
    assert read_folder(tmp_path).cases[0].open().getbbox() == (0, 6, 16, 12)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"regions": f"{EDGES},secret\na,0,0,1,1,yes\n"}, "if 'secret' says what to hide"),
        ({"regions": f"{EDGES},action\na,0,0,1,1,redact\n"}, "if 'action' says what to hide"),
        ({"regions": f"{EDGES},do not hide\na,0,0,1,1,no\n"}, "if 'do not hide' says what to hide"),
        ({"blackout": f"{EDGES},hide\na,0,0,1,1,yes\n"}, "lists regions, but is not read"),
        ({"redact": "x,y,width,height\n0,0,9,9\n"}, "lists regions, but is not read"),
        ({"images/regions": f"{EDGES},hide\na,0,0,1,1,yes\n"}, "lists regions, but is not read"),
        ({"regions": f"{EDGES},hide,layout\na,0,0,1,1,yes,x\n"}, "Give it a column layout or device"),
    ],
)
def test_what_might_be_ours_is_refused(tables, message, tmp_path):
    with pytest.raises(GazeError, match=message):
        read_folder(make_folder(tmp_path, **tables))


def test_a_column_hide_has_the_last_word(tmp_path):
    make_folder(
        tmp_path, regions=f"{EDGES},hide,why hidden,show_in_legend\na,0,0,1,0.5,yes,name,yes\nb,0,0,1,1,no,,no\n"
    )
    assert [region.hide for region in read_folder(tmp_path).regions] == [True, False]


def test_each_layout_has_its_own_regions_in_rows_and_uploads(tmp_path):
    folder = sheet_folder(tmp_path / "data", image=NAMES, label=[0, 1] * 4, Device=["Cirrus"] * 4 + ["topcon"] * 4)
    (folder / "regions.csv").write_text(f"{EDGES},hide,layout\nn,0,0,1,0.5,yes,cirrus\nn,0,0,0.5,1,yes,Topcon\n")
    expected = [(0, 6, 16, 12)] * 4 + [(8, 0, 16, 12)] * 4
    assert [row["image"].getbbox() for row in load_data(folder)] == expected
    assert "Device" in push(folder, "lab/data", dry_run=True).notes[2]
    (folder / "labels.csv").write_text((folder / "labels.csv").read_text().replace("topcon", "Topkon"))
    with pytest.raises(GazeError, match="row 6: the Device is 'Topkon'"):
        read_folder(folder)


def reports(tmp_path, left_of_name, logo=False):
    folder = sheet_folder(tmp_path, image=NAMES, label=[0, 1] * 4, patient=range(8), eye=["OD", "OS"] * 4)
    for number, name in enumerate(NAMES):
        report = Image.new("RGB", (300, 150), "white")
        report.paste(noise(number, (200, 90)), (50, 50))
        ImageDraw.Draw(report).text((left_of_name(number), 5), "Lee" + "man" * (number % 3), "black")
        if logo:
            report.paste("navy", (230 - left_of_name(number), 5, 290 - left_of_name(number), 20))
        report.save(folder / "images" / name)
    (folder / "regions.csv").write_text(f"{EDGES},hide\nname,0,0,0.33,0.2,yes\n")
    return folder


@pytest.mark.parametrize("logo", [False, True])
@pytest.mark.parametrize("moved", [range(1, 8, 2), [5]])
def test_a_mirrored_name_stops_an_upload_until_it_is_hidden(moved, logo, tmp_path):
    folder = reports(tmp_path, lambda number: 215 if number in moved else 10, logo)
    with pytest.raises(GazeError, match=r"Nothing was sent.*The region 'name'"):
        push(folder, "lab/data", dry_run=True)
    (folder / "regions.csv").write_text(f"{EDGES},hide\nname,0,0,0.33,0.2,yes\nname,0.67,0,1,0.2,yes\n")
    assert push(folder, "lab/data", dry_run=True).files


def test_a_name_that_stands_elsewhere_stops_an_upload(tmp_path):
    assert push(reports(tmp_path, lambda _: 10), "lab/data", dry_run=True).files
    with pytest.raises(GazeError, match=r"blank on 1 images, such as 3\.png"):
        push(reports(tmp_path, lambda number: 120 if number == 3 else 10), "lab/data", dry_run=True)


def test_a_region_may_be_of_one_eye(tmp_path):
    folder = reports(tmp_path, lambda number: 215 if number % 2 else 10)
    (folder / "regions.csv").write_text(f"{EDGES},hide,eye\nname,0,0,0.33,0.2,yes,right\nname,0.67,0,1,0.2,yes,OS\n")
    corners = [
        (case.open().getpixel((0, 0))[0], case.open().getpixel((299, 0))[0]) for case in read_folder(folder).cases
    ]
    assert corners == [(0, 255), (255, 0)] * 4 and push(folder, "lab/data", dry_run=True).files


def deep_folder(tmp_path, peaks, said="", **columns):
    """Each image has the value 1000 in its middle, its peak below, and 60000 in a hidden pixel on every other one."""
    folder = sheet_folder(tmp_path, said, image=NAMES, label=[0, 1] * 4, **columns)
    for number, (name, peak) in enumerate(zip(NAMES, peaks, strict=True)):
        values = np.random.default_rng(number).integers(0, 900, (40, 40)).astype(np.uint16)
        values[0, 0], values[20, 20], values[30:] = 60_000 * (number % 2), 1000, peak
        Image.fromarray(values).save(folder / "images" / name)
    (folder / "regions.csv").write_text(f"{EDGES},hide\nname,0,0,1,0.1,yes\n")
    return folder


def middles(folder):
    return [row["image"].getpixel((20, 20))[0] for row in load_data(folder)]


def test_one_devices_images_share_a_scale_that_no_hidden_pixel_moves(tmp_path):
    assert middles(deep_folder(tmp_path, [1010, 4000] * 4)) == [62] * 8
    assert middles(deep_folder(tmp_path, [1010] * 8)) == [249] * 8
    assert middles(deep_folder(tmp_path, [1010] * 8, "bits: 14")) == [16] * 8


def test_each_device_has_its_own_scale(tmp_path):
    assert middles(deep_folder(tmp_path, [1010, 4000] * 4, device=["a", "b"] * 4)) == [249, 62] * 4


def test_a_hot_pixel_darkens_nothing(tmp_path):
    folder = deep_folder(tmp_path, [4000] * 8)
    with Image.open(folder / "images/0.png") as image:
        image.putpixel((9, 9), 65535)
        image.save(folder / "images/0.png")
    assert middles(folder) == [62] * 8


def test_each_eye_of_a_report_is_a_case_with_its_own_gaze_and_regions(tmp_path):
    rows = {"image": ["a.png", "a.png"], "eye": ["OS", "OD"], "label": [0, 1]}
    with pytest.raises(GazeError, match="If it shows both eyes") as refusal:
        read_folder(sheet_folder(tmp_path, **rows))
    folder = sheet_folder(tmp_path, str(refusal.value).split("`")[1], **rows)
    (folder / "regions.csv").write_text(f"{EDGES},hide\nname,0.25,0,1,0.5,yes\n")
    (folder / "fixations.csv").write_text("image,reader,x,y\na,r,0.1,0.6\na,r,0.75,0.7\na,r,1,1\n")
    whole = np.array(Image.open(folder / "images/a.png"))
    whole[:6, 4:] = 0
    left, right = read_folder(folder).cases[::-1]
    assert (np.asarray(left.open()) == whole[:, :8]).all() and (np.asarray(right.open()) == whole[:, 8:]).all()
    assert (left.image_id, left.xy.tolist(), right.xy.tolist()) == ("a.png#OD", [[0.2, 0.6]], [[0.5, 0.7], [1, 1]])
    assert read_tables(folder).cohort.groups.tolist() == [0, 0]


def test_a_layout_that_is_misspelt_in_one_row_is_refused(tmp_path):
    folder = sheet_folder(tmp_path, image=NAMES, label=[0, 1] * 4, layout="Cirrus")
    (folder / "regions.csv").write_text(f"{EDGES},hide,layout\na,0,0,1,0.5,yes,Cirus\nb,0,0,0.5,1,yes,cirrus.\n")
    with pytest.raises(GazeError, match=r"1 problem:\s+No image has the regions' layout 'Cirus'"):
        read_folder(folder)


def test_a_region_of_both_eyes_is_everyones(tmp_path):
    make_folder(tmp_path, regions=f"{EDGES},hide,eye\na,0,0,1,0.5,yes,both\n")
    assert read_folder(tmp_path).regions[0].eye == ""
