"""Folders as public data sets and labs lay them out."""

from collections import Counter

import pandas as pd
import pytest
from folders import noise, sheet_folder

from gaze_core.data.folder import read_folder
from gaze_core.data.tables import spreadsheet_text
from gaze_core.errors import GazeError

STEMS = [f"q{n}" for n in range(6)]
NAMES = [f"{stem}.png" for stem in STEMS]
ILL = [1, 0] * 3


def pictures(folder, names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noise(seed).save(folder / name)
    return folder


def labels_of(folder):
    cohort = read_folder(folder)
    return [cohort.classes[case.label] for case in cohort.cases]


@pytest.mark.parametrize("name", ["labels.csv", "Label.tsv", "train.csv", "Grades 2024.xlsx"])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"id_code": STEMS, "diagnosis": [2, 0] * 3}, "20"),
        ({"image": STEMS, "level": [2, 0] * 3}, "20"),
        ({"imageID": NAMES, "binaryLabels": ILL}, "10"),
        ({"ID": range(6), "ImgName": NAMES, "Glaucoma Label": ILL, "Fovea_X": [3.5, 4.5] * 3}, "10"),
        ({"image_id": STEMS, "dx": ["m", "n"] * 3, "dx_type": ["a", "b"] * 3, "localization": ["x", "y"] * 3}, "mn"),
        ({"image": STEMS, "M": [1.0, 0.0] * 3, "N": [0.0, 1.0] * 3, "O": [0.0] * 6}, "MN"),
        ({"Datei": NAMES, "sex": ["f", "m", "m"] * 2, "Glaukom": ["j", "n"] * 3}, "jn"),
        ({"image": NAMES, "label": ["+", "-"] * 3}, "+-"),
    ],
)
def test_evident_columns_are_taken(columns, expected, name, tmp_path):
    table, path = pd.DataFrame(columns), pictures(tmp_path / "photos", NAMES).with_name(name)
    if path.suffix == ".xlsx":
        table.to_excel(path, index=False, startrow=2, engine="openpyxl")
    else:
        path.write_text("Our grades\n" + table.to_csv(index=False, sep="\t" if path.suffix == ".tsv" else ";"))
    assert labels_of(tmp_path) == list(expected * 3)


def test_plus_is_the_positive_class_and_is_written_as_it_is(tmp_path):
    assert read_folder(sheet_folder(tmp_path, image=NAMES, label=["+", "−"] * 3)).classes == ("-", "+")
    assert spreadsheet_text(pd.DataFrame({"label": ["+", "-", "+A1"]})) == "label\n+\n-\n'+A1\n"


def test_the_line_that_a_refusal_prints_cures_it(tmp_path):
    folder = sheet_folder(tmp_path, image=NAMES, **{"grade: final": ILL, "diagnosis": ["a", "b"] * 3})
    with pytest.raises(GazeError, match="'image', 'grade: final', 'diagnosis'") as refusal:
        read_folder(folder)
    (folder / "dataset.yaml").write_text(str(refusal.value).split("`")[1])
    assert labels_of(folder) == list("10" * 3)


def test_one_of_several_sheets_must_be_named_and_predictions_are_none(tmp_path):
    pictures(tmp_path / "images", NAMES)
    pd.DataFrame({"image": NAMES, "label": "a", "p_a": 1, "p_b": 0}).to_csv(tmp_path / "predicted.csv")
    pd.DataFrame({"file": NAMES, "class": ILL}).to_csv(tmp_path / "first.csv")
    assert labels_of(tmp_path) == list("10" * 3)
    pd.DataFrame({"file": NAMES, "class": ILL[::-1]}).to_csv(tmp_path / "second.csv")
    with pytest.raises(GazeError, match=r"first\.csv, second\.csv.*`sheet: first\.csv`"):
        read_folder(tmp_path)
    (tmp_path / "dataset.yaml").write_text("sheet: second.csv")
    assert labels_of(tmp_path) == list("01" * 3)


@pytest.mark.parametrize("root", ["", "images/", "download/set/"])
@pytest.mark.parametrize("layout", ["{part}/{label}/{n}.png", "{label}/{part}/{n}.png", "{part}/{label}/left/{n}.png"])
def test_class_folders_give_labels_and_a_split(layout, root, tmp_path):
    rows = [(part, label) for part in ("Train", "Train", "val", "test") for label in ("glaucoma", "normal")]
    names = [root + layout.format(part=part, label=label, n=n) for n, (part, label) in enumerate(rows)]
    pictures(tmp_path, [*names, names[0].replace(".png", "_mask.png"), "masks/0.png"])
    cohort = read_folder(tmp_path)
    found = Counter((case.columns["split"], cohort.classes[case.label]) for case in cohort.cases)
    assert found == Counter(({"Train": "train", "val": "validation"}.get(part, part), label) for part, label in rows)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("{n}.png", "no class folders"),
        ("patient{two}/{n}.png", "no class folders"),
        ("{eye}/{n}.png", "no class folders"),
        ("north{two}/kind{three}/{n}.png", r"Which folders.*\{label\}/\*/\*.*for north0, north1"),
    ],
)
def test_folders_that_are_no_evident_classes_are_refused(layout, message, tmp_path):
    pictures(tmp_path, [layout.format(n=n, two=n % 2, three=n % 3, eye=["OD", "OS"][n % 2]) for n in range(12)])
    with pytest.raises(GazeError, match=message):
        read_folder(tmp_path)


def test_a_pattern_gives_labels_patients_and_eyes(tmp_path):
    pictures(tmp_path, ["Ann_Lee_OD_ill_1.jpg", "Ann_Lee_left_well_2.JPG"])
    (tmp_path / "dataset.yaml").write_text('pattern: "{patient}_{eye}_{label}_*.jpg"')
    cohort = read_folder(tmp_path)
    found = [(case.patient, case.eye, cohort.classes[case.label]) for case in cohort.cases]
    assert found == [("Ann_Lee", "OD", "ill"), ("Ann_Lee", "OS", "well")]


def test_grades_merge_into_classes_in_every_table(tmp_path):
    said = "merge:\n  no: [0, 1]\n  yes: [2, 3, 4, 9]"
    folder = sheet_folder(tmp_path, said, image=NAMES, label=[0, 1.0, 2, 3, 4, 0])
    (folder / "readings.csv").write_text("image,reader,diagnosis\nq0,ann,3\n")
    assert labels_of(folder) == ["no", "no", "yes", "yes", "yes", "no"]
    assert read_folder(folder).cases[0].readings[0].diagnosis == "yes"


@pytest.mark.parametrize("both", ["a|b", "a; c", "a, b", "a, c", "a and b", "b+a", "['a', 'b']"])
def test_several_findings_are_no_class_unless_merged_into_one(both, tmp_path):
    columns = {"image": NAMES, "label": ["a", "b", both] * 2}
    with pytest.raises(GazeError, match=r"2 problems:\s+labels.csv, row 4: .* is several findings") as refusal:
        read_folder(sheet_folder(tmp_path, **columns))
    assert labels_of(sheet_folder(tmp_path, str(refusal.value).split("`")[1], **columns))[2] == "several"


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ("lable: x", "'lable' means nothing. Write label"),
        ("pattern: {patient}_{eye}.jpg", "line 1 is not valid YAML. Put quotes"),
        ("pattern: '{patient}-{eye}'", r"q0\.png does not fit"),
        ("page: first", "like `page: 2`"),
        ("halves: {OD: left, OS: left}", "like `halves: {OD: left, OS: right}`"),
        ("merge: {ill: [one]}", "merges one, but the labels are 0, 1"),
        ("merge: [1, 2]", "like `merge:"),
        ("patient: who", "the columns of labels.csv are 'image', 'label'"),
        ("images: photos", "has no folder photos"),
        ("sheet: grades.csv", r"has no grades\.csv"),
        ("just words", "needs a `name: value`"),
    ],
)
def test_a_mistake_in_dataset_yaml_is_named(said, message, tmp_path):
    with pytest.raises(GazeError, match=message):
        read_folder(sheet_folder(tmp_path, said, image=NAMES, label=ILL))


@pytest.mark.parametrize(
    "columns",
    [("boneage", "male"), ("tumor_type", "contrast"), ("glaucoma", "Education level"), ("Glaucoma", "Cataract grade")],
)
def test_a_column_that_may_be_of_something_else_is_not_the_label(columns, tmp_path):
    first = range(6) if columns[0] == "boneage" else ILL
    with pytest.raises(GazeError, match="not evident"):
        read_folder(sheet_folder(tmp_path, image=NAMES, **{columns[0]: first, columns[1]: [0, 0, 1] * 2}))


def test_a_class_may_have_two_words_that_are_classes_too(tmp_path):
    labels = ["glaucoma", "suspect", "glaucoma suspect"] * 2
    assert labels_of(sheet_folder(tmp_path, image=NAMES, label=labels)) == labels


def test_masks_beside_each_classs_images_are_left_out(tmp_path):
    pictures(tmp_path, [f"{label}/{kind}/{n}.png" for label in "ab" for kind in ("images", "masks") for n in range(2)])
    assert labels_of(tmp_path) == list("aabb")
