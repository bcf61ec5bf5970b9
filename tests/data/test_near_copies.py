"""A picture that was saved again, resized or taken a frame later stays on its original's side."""

import shutil

import numpy as np
import pandas as pd
import pytest
from folders import sheet_folder
from PIL import Image, ImageEnhance, ImageOps

from gaze_core.data import copies
from gaze_core.data.folder import read_folder
from gaze_core.data.splits import split_cohort, stratified_folds
from gaze_core.synthetic import synthesize


def scene(seed):
    blobs = np.random.default_rng(seed).integers(0, 256, (12, 12), dtype=np.uint8)
    return Image.fromarray(blobs).resize((200, 200), Image.Resampling.BICUBIC)


def folder_of(tmp_path, pictures, labels, said="", **columns):
    names = [f"{n}.jpg" for n in range(len(pictures))]
    folder = sheet_folder(tmp_path, said, image=names, label=labels, **columns)
    for name, picture in zip(names, pictures, strict=True):
        picture.save(folder / "images" / name, quality=40 + int(name[-5]) * 5)
    return folder


CHANGES = {
    "saved again": lambda picture: picture,
    "resized": lambda picture: picture.resize((90, 70)),
    "darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.7),
    "moved": lambda picture: picture.crop((3, 2, 200, 200)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_split_parts_a_copy_from_its_original(change, tmp_path):
    pictures = [one for n in range(15) for one in (scene(n), CHANGES[change](scene(n)))]
    cohort = read_folder(folder_of(tmp_path, pictures, np.arange(30) // 2 % 2, patient=range(30)))
    assert cohort.groups.tolist() == [n // 2 for n in range(30)]
    for part in (*vars(split_cohort(cohort)).values(), *(test for _, test in stratified_folds(cohort, 3, 0))):
        assert set(part) == set(part ^ 1)


def test_the_frames_of_a_clip_stay_together(tmp_path):
    pictures = [scene(n // 12).crop((n % 12 * 2, 0, 170 + n % 12 * 2, 200)) for n in range(96)]
    cohort = read_folder(folder_of(tmp_path, pictures, np.arange(96) // 12 % 2))
    assert cohort.groups.tolist() == [n // 12 for n in range(96)]


@pytest.mark.parametrize("frames", [[10] * 12, [40, 40, 10, 10, 10, 10]])
def test_still_clips_stay_together_whatever_their_frames_labels_and_number(frames, tmp_path):
    random, clips = np.random.default_rng(0), np.repeat(range(len(frames)), frames)
    noisy = (np.asarray(scene(clip)) + random.normal(0, 2, (200, 200)) for clip in clips)
    pictures = [Image.fromarray(one.clip(0, 255).astype(np.uint8)) for one in noisy]
    cohort = read_folder(folder_of(tmp_path, pictures, (np.arange(120) % 5 > 0).astype(int)))
    assert cohort.groups.tolist() == clips.tolist()


def test_a_given_split_trains_on_no_copy_of_a_test_image_unless_told_to(tmp_path):
    pictures, split = [scene(n % 11) for n in range(12)], ["test"] * 2 + ["train"] * 10
    for said, trained in (("", 9), ("near_copies: none", 10)):
        cohort = read_folder(folder_of(tmp_path, pictures, [0, 1] * 6, said, split=split))
        assert len(split_cohort(cohort, validation=False).train) == trained


@pytest.mark.parametrize("mirrored", [0, 12, 30])
def test_reports_that_share_a_layout_are_no_copies(mirrored, tmp_path):
    folder = synthesize(tmp_path / "data", 60, (400, 200))
    (folder / "regions.csv").unlink()
    for path in sorted(folder.glob("images/*"))[:mirrored]:
        with Image.open(path) as report:
            ImageOps.flip(report).save(path)
    assert len(set(read_folder(folder).groups)) >= 30 - bool(mirrored)


def test_copies_are_found_where_not_all_pairs_are_compared(monkeypatch):
    monkeypatch.setattr(copies, "_COMPARED_AT_ONCE", 1000)
    random = np.random.default_rng(0)
    sketches = random.integers(0, 256, (2400, 32, 32))
    sketches[1200:1300] = (sketches[:100] + random.normal(0, 20, (100, 32, 32))).clip(0, 255)
    details = copies._details([one.tobytes() for one in sketches.astype(np.uint8)])
    found = copies._groups(details, np.arange(2400) % 2, np.arange(2400))
    assert sorted(map(list, found)) == [[n, n + 1200] for n in range(100)]


def test_real_scans_fall_into_their_known_sets(shared, tmp_path):
    folder = shutil.copytree(shared / "data/busi", tmp_path / "busi", copy_function=shutil.copyfile)
    labels = pd.read_csv(folder / "labels.csv")
    labels.drop(columns="patient").to_csv(folder / "labels.csv", index=False)
    assert read_folder(folder).groups.tolist() == pd.factorize(labels["patient"])[0].tolist()
