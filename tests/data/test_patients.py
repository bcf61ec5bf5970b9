"""No patient stands on both sides of a split, wherever her id is written."""

import numpy as np
import pandas as pd
import pydicom
import pytest
from folders import noise, sheet_folder

from gaze_core.data.folder import read_folder, read_tables
from gaze_core.data.splits import split_cohort
from gaze_core.errors import GazeError

PEOPLE = range(1, 13)
TWO_EACH = [n for n in range(12) for _ in range(2)]
PLAIN = [f"im{n:03}.png" for n in range(24)]


def groups(folder):
    return read_tables(folder).cohort.groups.tolist()


@pytest.mark.parametrize("by_eye", [False, True], ids=["one label a patient", "one label an eye"])
@pytest.mark.parametrize(
    "names",
    [
        ("patient{n:05}/study1/view1_frontal.png", "patient{n:05}/study1/view2_lateral.png"),
        ("{n}0_left.png", "{n}0_right.png"),
        ("left_{n}.png", "right_{n}.png"),
        ("OD/{n:03}.png", "OS/{n:03}.png"),
        ("RET{n:03}OD.png", "RET{n:03}OS.png"),
        ("{n}L.png", "{n}R.png"),
        ("{n:08}_000.png", "{n:08}_001.png"),
        ("visit1/A{n}.png", "visit2/A{n}.png"),
        ("{n:03}/01.png", "{n:03}/02.png"),
        ("1{n:03}_sub-{n:02}.png", "2{n:03}_sub-{n:02}.png"),
        ("{word}_a.png", "{word}_b.png"),
        ("scan_{n}_2024-01-{n:02}.png", "scan_{n}_2025-03-{n:02}.png"),
        ("2021{n:02}04_85{n:02}73.png", "2022{n:02}09_85{n:02}73.png"),
        ("1{n:03}_ID85{n:02}73.png", "2{n:03}_ID85{n:02}73.png"),
        ("V1_{n:03}.png", "V2_{n:03}.png"),
        ("img{n}.png", "aug_img{n}.png"),
        ("{label}/{n}_OD.png", "{other}/{n}_OS.png"),
    ],
    ids=lambda names: names[0],
)
def test_the_patient_is_told_from_the_path(names, by_eye, tmp_path):
    labels = [[n % 2, (n + (by_eye and n % 3 == 0)) % 2] for n in PEOPLE]
    images = [
        name.format(n=n, word="bcdfghjklmnpq"[n] * 4, label="ab"[own[0]], other="ab"[own[1]])
        for n, own in zip(PEOPLE, labels, strict=True)
        for name in names
    ]
    tables = read_tables(sheet_folder(tmp_path, image=images, label=np.ravel(labels)))
    assert tables.cohort.groups.tolist() == TWO_EACH
    assert [note for note in tables.problems.notes if "24 images of 12 patients" in note]


@pytest.mark.parametrize(
    "name",
    [
        "image_{n}.png",
        "{label}/{k}.png",
        "{label}/{label} ({k}).png",
        "{label[0]}_{k}.png",
        "site{site}/{n}.png",
        "{label}_{k:04}_{serial}.png",
        "{hex}.png",
        "scan{hex:.6}.png",
    ],
)
def test_numbering_is_no_patient(name, tmp_path):
    random, labels = np.random.default_rng(0), ["benign", "malignant"] * 60
    images = [
        name.format(n=n, k=n // 2, label=label, site=n % 3, serial=n * 37, hex=random.bytes(6).hex())
        for n, label in enumerate(labels)
    ]
    assert groups(sheet_folder(tmp_path, image=images, label=labels)) == [*range(120)]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("patient_num", "{n}"),
        ("subj_id", "{m}"),
        ("case_id", "c{n}"),
        ("Pat-Nr", "{m}"),
        ("lesion_id", "HAM_{m}"),
        ("Kennung", "AB{m}"),
        ("k", "{n}"),
        ("dossier", "{m}"),
        ("who", "{word}"),
        ("Hospital No", "H{m}"),
        ("hospital_patient_id", "{n}"),
        ("barcode", "TCGA-A2-A{n:03}"),
        ("患者ID", "{n}7"),
    ],
)
def test_the_patient_is_told_from_a_columns_values(column, cell, shuffled, tmp_path):
    order = np.random.default_rng(0).permutation(24) if shuffled else np.arange(24)
    people = order // 2
    cells = [cell.format(n=n + 1, m=70_000 + 313 * n, word="bcdfghjklmnpq"[n] * 4) for n in people]
    others = {"site": [f"S{n % 4}" for n in order], "age": 50 + people % 9, "iop": 10 + order % 11}
    cohort = read_tables(sheet_folder(tmp_path, image=PLAIN, label=people % 2, **others, **{column: cells})).cohort
    assert cohort.groups.tolist() == pd.factorize(people)[0].tolist()
    assert list(cohort.cases[0].columns) == ["site", "age", "iop"]


def test_sites_ages_and_measurements_stay_subgroups(tmp_path):
    random = np.random.default_rng(0)
    columns = {
        "site_id": [f"S{n % 12:02}" for n in range(60)],
        "Alter": random.integers(40, 80, 60),
        "patient_age": random.integers(40, 80, 60),
        "md": random.normal(size=60).round(1),
        "iop": random.integers(10, 30, 60),
        "thickness": random.integers(480, 600, 60),
        "birads": random.choice(["2", "3", "4a", "4b", "4c", "5"], 60),
        "seen": [f"2024-03-{day:02}" for day in random.integers(1, 28, 60)],
        "row_id": range(60),
    }
    folder = sheet_folder(tmp_path, image=[f"{n}.png" for n in range(60)], label=[0, 1] * 30, **columns)
    cohort = read_tables(folder).cohort
    assert not cohort.names_patients and list(cohort.cases[0].columns) == list(columns)


def test_a_patient_holds_her_lesions_and_not_her_slices(tmp_path):
    images = [f"{n // 20:03}/slice_{n % 20:02}.png" for n in range(240)]
    lesions = [f"L{n // 5:03}" for n in range(240)]
    assert len(set(groups(sheet_folder(tmp_path, image=images, label=np.arange(240) // 20 % 2)))) == 12
    folder = sheet_folder(tmp_path, image=images, label=np.arange(240) // 20 % 2, lesion_id=lesions)
    assert len(set(groups(folder))) == 12


def test_the_patient_is_told_from_dicom_headers(tmp_path):
    folder = sheet_folder(tmp_path, image=[], label=[])
    for number, person in enumerate(TWO_EACH):
        file = pydicom.Dataset()
        file.file_meta = pydicom.dataset.FileMetaDataset()
        file.SOPClassUID, file.SOPInstanceUID, file.PatientID = "1.2.3", "1.2.4", f"X{person}"
        file.set_pixel_data(np.asarray(noise(number)), "RGB", 8)
        file.save_as(folder / f"images/IM{number:04}", enforce_file_format=True)
    (folder / "labels.csv").write_text("image,label\n" + "".join(f"IM{n:04},{n // 2 % 2}\n" for n in range(24)))
    assert read_folder(folder).groups.tolist() == TWO_EACH


@pytest.mark.parametrize(
    ("said", "count"), [("patient: none", 24), ("patient: Ward", 3), ("pattern: '{patient}0_{eye}'", 12)]
)
def test_dataset_yaml_has_the_last_word(said, count, tmp_path):
    images = [f"{n}0_{eye}.png" for n in PEOPLE for eye in ("left", "right")]
    folder = sheet_folder(tmp_path, said, image=images, label=[0, 1] * 12, ward=["a", "b", "c"] * 8)
    assert len(set(groups(folder))) == count


@pytest.mark.parametrize(
    ("column", "train", "test"),
    [("set", "train", "test"), ("Partition", "Training set", "TEST"), ("is_test", "0", "1"), ("x", "trn", "hold-out")],
)
def test_a_split_is_known_by_its_values(column, train, test, tmp_path):
    folder = sheet_folder(tmp_path, image=PLAIN, label=[0, 1] * 12, **{column: [test] * 4 + [train] * 20})
    assert split_cohort(read_folder(folder)).test.tolist() == [0, 1, 2, 3]


def test_of_two_splits_one_must_be_named(tmp_path):
    columns = {"image": PLAIN, "label": [0, 1] * 12, "a": ["test"] * 4 + ["train"] * 20}
    columns["b"] = columns["a"][::-1]
    with pytest.raises(GazeError, match=r"several splits: 'a', 'b'.*`split: a`"):
        read_folder(sheet_folder(tmp_path, **columns))
    assert split_cohort(read_folder(sheet_folder(tmp_path, "split: b", **columns))).test.tolist() == [20, 21, 22, 23]


def test_a_given_split_keeps_its_test_part_and_trains_on_no_sibling(tmp_path, caplog):
    images = [f"{n}_{eye}.png" for n in PEOPLE for eye in ("left", "right")]
    folder = sheet_folder(tmp_path, image=images, label=np.array(TWO_EACH) % 2, split=["test"] * 3 + ["train"] * 21)
    split = split_cohort(read_folder(folder), validation=False)
    assert (split.test.tolist(), split.train.tolist()) == ([0, 1, 2], [*range(4, 24)])
    assert "or a near copy: 1." in caplog.text


def test_a_few_patients_with_many_slices_are_found_and_one_odd_name_makes_none(tmp_path):
    images = [f"M{n // 12}_{n % 12:03}.png" for n in range(96)]
    assert len(set(groups(sheet_folder(tmp_path / "few", image=images, label=np.arange(96) // 12 % 2)))) == 8
    images = [f"{'ab'[n % 2]}/{n // 2}.png" for n in range(58)] + ["a/x copy.png", "b/x copy.png"]
    assert len(set(groups(sheet_folder(tmp_path / "odd", image=images, label=[0, 1] * 30)))) == 60


@pytest.mark.parametrize(
    ("train", "test"),
    [("trainval", "test"), ("dev", "test"), ("Training", "PublicTest"), ("tr", "te"), ("seg_train", "test2")],
)
def test_a_split_is_known_in_other_words_and_a_tick_for_validity_is_none(train, test, tmp_path):
    columns = {"image": PLAIN, "label": [0, 1] * 12, "valid": [1, 1, 0] * 8, "usage": [test] * 4 + [train] * 20}
    assert split_cohort(read_folder(sheet_folder(tmp_path, **columns))).test.tolist() == [0, 1, 2, 3]
