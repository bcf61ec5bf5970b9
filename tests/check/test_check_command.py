import base64
import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from browser import open_page
from folders import make_folder
from PIL import Image

from gaze_core.data import cache
from gaze_core.data.folder import read_folder
from gaze_core.data.scanpaths import find_scanpaths
from gaze_core.synthetic import synthesize
from gaze_vit.checking import check
from gaze_vit.cli import main

ODD_NAME = '</script><b>O\'Neil  & "Müller"</b>'


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return synthesize(tmp_path_factory.mktemp("check") / "data", 30, (400, 200))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "étude 1")


def texts(result, level="warning"):
    return "\n".join(finding.text for finding in result.findings if finding.level == level)


def test_a_sound_folder_is_counted_without_torch(folder):
    script = "import sys; from gaze_vit.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, "check", folder], capture_output=True, text=True, check=True)
    labels, gaze = (pd.read_csv(folder / f"{name}.csv") for name in ("labels", "fixations"))
    for line in (
        f"30 synthetic images of {labels.patient.nunique()} patients",
        f"{sum(labels.label == 'glaucoma')}  glaucoma (positive)",
        f"Gaze on {gaze.image.nunique()} images: {len(gaze):,} fixations",
        f"in {gaze.groupby(['image', 'reader']).ngroups} readings by 14 readers",
        *find_scanpaths(read_folder(folder)).lines(),
        "Column 'severity' alone predicts",
        "No faults, and 1 warning.",
        f"Open {folder / 'check' / 'report.html'}",
    ):
        assert line in run.stdout


def test_each_image_is_decoded_once_and_training_finds_it_cached(folder, monkeypatch):
    opened, decode = [], cache._decode
    monkeypatch.setattr(cache, "_decode", lambda case, sizes: opened.append(case.path) or decode(case, sizes))
    check(folder)
    check(folder)
    read_folder(folder, [(224, 224)])
    assert sorted(opened) == sorted((folder / "images").iterdir())


def test_copies_are_found_among_reports_that_all_look_alike(folder):
    paths = sorted((folder / "images").iterdir())
    renamed = Image.open(paths[0])
    renamed.paste((255, 0, 0), (20, 5, 100, 12))  # Inside the hidden header.
    renamed.save(paths[7])
    Image.open(paths[2]).resize((300, 150)).save(paths[12], "JPEG", quality=80)
    result = check(folder)
    found = [(copies.identical, [case.path for case in copies.cases]) for copies in result.copies]
    assert found == [(True, [paths[0], paths[7]]), (False, [paths[2], paths[12]])]
    assert all("patients" in copies.across for copies in result.copies)
    assert f"{paths[2].name} = {paths[12].name}" in texts(result)
    assert result.ok
    labels = pd.read_csv(folder / "labels.csv")
    labels.assign(split=np.where(labels.patient == labels.patient[0], "test", "train")).to_csv(folder / "labels.csv")
    assert "an image identical to" in texts(check(folder), "fault")


def test_faults_set_the_status_and_the_page_is_still_written(folder, capsys):
    first, second = sorted((folder / "images").iterdir())[:2]
    first.write_text("not an image")
    second.unlink()
    assert main(["check", str(folder)]) == 1
    printed = capsys.readouterr().out
    for text in (printed, (folder / "check" / "report.html").read_text()):
        assert all(words in text for words in ("labels.csv, row 2", "labels.csv, row 3", "Training refuses"))
    assert printed.startswith("28 synthetic images")


@pytest.mark.parametrize(
    ("tables", "level", "words"),
    [
        ({}, "note", "No image has gaze"),
        ({}, "warning", "Too few patients have the label"),
        ({"labels": "image,label\na,1\n"}, "fault", "every label is '1'"),
        ({"labels": "image,label\nx,1\ny,0\n"}, "fault", "there is no image 'y'"),
        ({"labels": "image,label\na,cat\nb,dog\n"}, "note", "--positive_label"),
        ({"images": ["a.png", "b.png", "c.png"]}, "note", "1 image (c.png)"),
        ({"panels": "name,left,top,right,bottom"}, "fault", "Save it as regions.csv"),
        ({"fixations": "image,reader,x,y\na,r,640,480\n"}, "fault", "look like pixels"),
        ({"fixations": "image,reader,x,y\na,r,1,1\n"}, "note", "--min_fixations 1"),
        ({"fixations": "image,reader,x,y\na,r,1,1\n", "readers": "reader,role\n"}, "warning", "without a role"),
        (
            {"fixations": "image,reader,x,y\na,ann,0,0\n", "readings": "image,reader,score\na,anne,80\n"},
            "warning",
            "conclusions but no fixations: anne",
        ),
        (
            {
                "images": [f"{n}.png" for n in range(6)],
                "labels": "image,label\n5,glacoma\n" + "".join(f"{n},glaucoma\n" for n in range(5)),
            },
            "warning",
            "If it means 'glaucoma'",
        ),
    ],
)
def test_a_small_or_broken_folder_gets_its_finding(tmp_path, tables, level, words):
    assert words in texts(check(make_folder(tmp_path, **tables)), level)


def test_scores_count_once_the_positive_class_is_named(tmp_path):
    tables = {"fixations": "image,reader,x,y\na,r,0,0\n", "readings": "image,reader,score\na,r,80\n"}
    make_folder(tmp_path, labels="image,label\na,cat\nb,dog\n", **tables)
    stages = [check(tmp_path, positive_label=name).funnel.stages[2] for name in (None, "cat", "dog")]
    assert [(stage.left, stage.skipped) for stage in stages] == [(1, "it needs --positive_label"), (1, ""), (0, "")]


def test_another_commands_page_is_kept_and_a_stale_one_is_not(tmp_path, capsys):
    page = check(make_folder(tmp_path)).report
    (tmp_path / "labels.csv").write_text("picture,label\n")
    assert main(["check", str(tmp_path)]) == 1
    assert not page.exists()
    page.write_text("<title>A study</title>")
    assert main(["check", str(tmp_path)]) == 1
    assert page.read_text() == "<title>A study</title>"
    assert main(["check", str(tmp_path), "--output_dir", str(page / "below")]) == 1
    assert capsys.readouterr().err.count("--output_dir") == 2


def test_a_short_gallery_still_has_every_reader(folder):
    text = check(folder, max_images=14).report.read_text()
    assert text.count('id="image-') == 14
    assert all(f'data-reader="reader{n:02}"' in text for n in range(1, 15))


def test_the_page_shows_a_flipped_reader_where_her_gaze_lies(folder):
    for name in ("readers", "readings", "fixations"):
        table = pd.read_csv(folder / f"{name}.csv").replace("reader07", ODD_NAME)
        if name == "fixations":
            table.loc[table.reader == ODD_NAME, "y"] = 1 - table.y
        table.to_csv(folder / f"{name}.csv", index=False)
    hers = table[table.reader == ODD_NAME]
    result = check(folder)
    assert list(result.alignment.readers) == [ODD_NAME]
    first_fixation = """card => {
        const line = card.querySelector("polyline:not([hidden])"), image = card.querySelector("img");
        const point = line.points[0].matrixTransform(line.getScreenCTM()), box = image.getBoundingClientRect();
        return [(point.x - box.left) / box.width, (point.y - box.top) / box.height];
    }"""
    with open_page(result.report) as page:
        assert " ".join(ODD_NAME.split()) in page.inner_text("#findings")
        assert page.locator("#reader-table .badge").all_inner_texts() == ["better when flipped top to bottom"]
        cards = page.locator("#gallery .card:not([hidden])")
        assert cards.count() == table.image.nunique()
        page.select_option("#reader", ODD_NAME)
        assert sorted(cards.locator("strong").all_text_contents()) == sorted(hers.image.unique())
        cards.first.scroll_into_view_if_needed()
        x, y = hers[hers.image == cards.first.locator("strong").text_content()].iloc[0][["x", "y"]]
        assert cards.first.evaluate(first_fixation) == pytest.approx([x, y], abs=0.005)
        page.select_option("#flip", label="flipped top to bottom")
        assert cards.first.evaluate(first_fixation) == pytest.approx([x, 1 - y], abs=0.005)
        page.select_option("#reader", "")
        page.check("#only-flagged")
        assert cards.count() == hers.image.nunique()
        picture = base64.b64decode(cards.first.locator("img").get_attribute("src").partition(",")[2])
        assert np.array(Image.open(io.BytesIO(picture)))[6:12, 20:290].max() < 30, "The header is blanked"
        page.set_viewport_size({"width": 380, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_page_of_a_folder_without_gaze_opens(tmp_path):
    with open_page(check(make_folder(tmp_path)).report) as page:
        assert "patient images" in page.inner_text("#privacy-notice")
        assert page.locator("#gallery img").count() == 2
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
