import shutil

import numpy as np
import pytest
from folders import make_folder

from gaze_core import load_data, open_image
from gaze_core.data.folder import read_folder, read_tables
from gaze_core.data.regions import from_config, to_config
from gaze_core.errors import GazeError

GAZE = "image,reader,x,y\na.png,ann,0.5,0.5\n"
EDGES = "name,left,top,right,bottom,hide\n"


def test_the_tables_are_joined(tmp_path):
    make_folder(
        tmp_path,
        labels="Image,Label,Patient ID,Eye,Age\na,Glaucoma ,007,right,61\nb.png,healthy,007,L.,62\n",
        fixations="image;reader;trial;x;y;start_ms\n"
        "a.png;Ann;1.0;0,3;0,4;200\na;ann;1;0,1;0,2;0\na;ann;1;0,1;0,2;0\na;ann;2;1;1;0\na;01;1;0;0;0\n",
        readers="reader,role\nANN,Expert.\n1,resident\n",
        readings="image,reader,trial,score,diagnosis\na,ann,1,80,\na,ann,2,,HEALTHY\na,1,,10,\nb,ann,,50,\n",
    )
    cohort = read_folder(tmp_path)
    a, b = cohort.cases
    assert cohort.classes == ("healthy", "Glaucoma")
    assert (a.image_id, a.label, a.patient, a.size) == ("a.png", 1, "007", (16, 12))
    assert (a.columns, b.columns) == ({"eye": "OD", "Age": "61"}, {"eye": "OS", "Age": "62"})
    assert [(r.reader, r.trial, r.role, r.score, r.diagnosis, r.xy.tolist()) for r in a.readings + b.readings] == [
        ("Ann", "1", "expert", 80, None, [[0.1, 0.2], [0.3, 0.4]]),
        ("Ann", "2", "expert", None, "healthy", [[1, 1]]),
        ("01", "1", "resident", 10, None, [[0, 0]]),
        ("Ann", "", "expert", 50, None, []),
    ]
    assert cohort.has_gaze.tolist() == [True, False]


def test_without_times_the_rows_give_the_order(tmp_path):
    make_folder(tmp_path, fixations="image,reader,x,y\na,r,0.9,0\nb,r,0,0\na,r,0.1,0\na,r,0.1,0\n")
    assert read_folder(tmp_path).cases[0].xy[:, 0].tolist() == [0.9, 0.1, 0.1]


def test_every_problem_is_reported_at_once_with_file_and_row(tmp_path):
    make_folder(
        tmp_path,
        ["a.png", "b.png", "c.png", "d.png", "scan_e.png"],
        labels="image,label,patient,split\n"
        "a.png,sick,p1,train\nb.png,sick,P1,test\nc.png,sick,p2,train\na.png,sick,p1,train\nd.png,,p3,train\n"
        "scan_f.png,sick,p4,train\n",
        fixations=GAZE + "a.png,ann,640,480\n",
    )
    (tmp_path / "images" / "c.png").write_bytes((tmp_path / "images" / "c.png").read_bytes()[:200])
    with pytest.raises(GazeError) as caught:
        read_folder(tmp_path)
    for words in (
        "has 7 problems",
        "labels.csv, row 3: the split is test, but patient 'P1' is in train in row 2",
        "c.png cannot be decoded",
        "labels.csv, row 5: a.png is also in row 2",
        "labels.csv, row 6: the label is empty",
        "labels.csv, row 7: there is no image 'scan_f.png' under images/. Did you mean 'scan_e.png'?",
        "every label is 'sick'",
        "fixations.csv, row 3: x, y is 640, 480, but must run from 0 to 1. These look like pixels",
    ):
        assert words in str(caught.value)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"labels": "image,label\n"}, "no rows under its header"),
        ({"labels": "image,label,patient\na,0,p\nb,1,\n"}, "row 3: the patient is empty"),
        ({"labels": "image,label,split\na,0,train\nb,1,\n"}, "row 3: the split is empty"),
        ({"labels": "image,label,split\na,0,train\nb,1,external\n"}, "row 3: split is 'external'"),
        ({"labels": "image,label,eye\na,0,OU\nb,1,\n"}, "row 2: eye is 'OU'"),
        ({"labels": "image,label\nx,0\ny,1\n"}, "row 3: there is no image 'y'"),
        ({"fixations": GAZE + "a.png,ann,,0.5\n"}, "row 3: x or y is empty"),
        ({"fixations": GAZE + "a.png,ann,-0.01,0.5\n"}, "row 3: .* Remove the row"),
        ({"fixations": GAZE + "a.png,,0.5,0.5\n"}, "row 3: the reader is empty"),
        ({"fixations": "image,reader,x,y,duration_ms\na,r,0,0,-5\n"}, "duration_ms is negative"),
        ({"readings": "image,reader\na,ann\n"}, "no column 'score' or 'diagnosis'"),
        ({"readings": "image,reader,score\na,ann,101\n"}, "row 2: the score must run from 0 to 100"),
        ({"readings": "image,reader,score\na,ann,0.9\n"}, "Multiply them by 100"),
        ({"readings": "image,reader,score\na,ann,10\na,ann,90\n"}, "row 3: this reader has several conclusions"),
        ({"readings": "image,reader,diagnosis\na,ann,suspect\n"}, "'suspect' is none of the labels"),
        ({"readers": "reader,role\nann,expert\nAnn,resident\n"}, "row 3: 'Ann' has two roles"),
        ({"readers": "reader,role\n,expert\n"}, "row 2: the reader is empty"),
        ({"fixations": GAZE, "readers": "reader,role\nanne,expert\n"}, "'anne' read no image, and 'ann'"),
        ({"regions": EDGES + "name,0,0,300,40,yes\n"}, "row 2: the edges must run from 0 to 1"),
        ({"regions": EDGES + "name,0,0,,1,yes\n"}, "row 2: a region needs a number"),
        ({"regions": EDGES + "name,0,0,1,1,perhaps\n"}, "row 2: hide is 'perhaps'"),
    ],
)
def test_a_mistake_is_named(tmp_path, tables, message):
    with pytest.raises(GazeError, match=message):
        read_folder(make_folder(tmp_path, **tables))


def test_a_flood_of_one_mistake_is_counted(tmp_path):
    problems = read_tables(make_folder(tmp_path, fixations=GAZE + "a.png,ann,640,480\n" * 5000)).problems
    assert len(problems.lines()) == 21
    assert problems.lines()[-1] == "and 4980 more fixations outside 0 to 1"


def test_optional_tables_may_be_empty(tmp_path):
    headers = {"fixations": "image,reader,x,y", "readings": "image,reader,score", "readers": "reader,role"}
    assert not read_folder(make_folder(tmp_path, regions=EDGES, **headers)).has_gaze.any()


def test_identical_images_on_two_sides_stop_training_but_not_evaluation(tmp_path):
    make_folder(tmp_path, labels="image,label,split\na.png,0,train\nb.png,1,train\nc.bmp,0,test\n")
    open_image(tmp_path / "images" / "a.png").save(tmp_path / "images" / "c.bmp")
    with pytest.raises(GazeError, match=r"row 4: the split is test, but an image identical to c.bmp is in train"):
        read_folder(tmp_path)
    assert read_folder(tmp_path, training=False).groups.tolist() == [0, 1, 0]


def test_only_hidden_regions_are_blanked_and_saved(tmp_path):
    make_folder(tmp_path, regions=EDGES + "name,0,0,0.51,0.25,Yes\nscan,0,0.5,1,1,\n")
    cohort = read_folder(tmp_path)
    expected = np.array(open_image(cohort.cases[0].path))
    expected[:3, :9] = 0
    np.testing.assert_array_equal(cohort.cases[0].open(), expected)
    assert from_config(to_config(cohort.regions)) == cohort.regions[:1]


def test_the_digest_follows_the_content_and_not_the_place(tmp_path):
    first = make_folder(tmp_path / "one", fixations=GAZE)
    second = shutil.copytree(first, tmp_path / "données 2")
    assert read_folder(first).digest == read_folder(second).digest
    (second / "fixations.csv").write_text(GAZE.replace("0.5,", "0.6,"))
    assert read_folder(first).digest != read_folder(second).digest


def test_a_folder_of_something_else_is_refused(tmp_path):
    with pytest.raises(GazeError, match="There is no folder"):
        load_data(tmp_path / "absent")
    with pytest.raises(GazeError, match=r"has no labels\.csv"):
        read_folder(tmp_path)


def test_the_real_data_sets_load(shared):
    birds, acrima = (read_folder(shared / "data" / name) for name in ("birds", "acrima"))
    assert (len(birds), len(birds.classes), len(acrima)) == (417, 7, 504)
    assert sum(len(case.xy) for case in birds.cases) == 15_933
    assert sum(len(case.readings) for case in birds.cases) == 2076
