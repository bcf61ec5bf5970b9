import json
import stat
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import ClassLabel, load_dataset
from hub_planted import IMAGES, NAME_COLOUR, SECRETS, edit_table, found_secrets, push, run_snippet
from huggingface_hub import DatasetCard, HfApi, constants
from PIL import Image

from gaze_core import load_data
from gaze_core.data.folder import read_folder
from gaze_core.data.splits import split_cohort
from gaze_core.errors import GazeError
from gaze_core.hub import data_upload
from gaze_core.hub.data import fetch_folder
from gaze_core.locating import locate
from gaze_core.synthetic import synthesize

SHARD = "data/train-00000-of-00001.parquet"


def assert_same_cohort(there, here):
    assert (there.classes, there.regions, there.synthetic) == (here.classes, here.regions, here.synthetic)
    assert there.groups.tolist() == here.groups.tolist()
    for name, positions in vars(split_cohort(here)).items():
        assert getattr(split_cohort(there), name).tolist() == positions.tolist()
    readers = set()
    for back, sent in zip(there.cases, here.cases, strict=True):
        assert (back.digest, back.label, back.columns.get("eye")) == (sent.digest, sent.label, sent.columns.get("eye"))
        for a, b in zip(back.readings, sent.readings, strict=True):
            assert (a.score, a.diagnosis, a.role == "expert") == (b.score, b.diagnosis, b.role == "expert")
            assert (a.role is None) == (b.role is None)
            np.testing.assert_array_equal(a.xy, b.xy)
            np.testing.assert_array_equal(a.duration_ms, b.duration_ms)
            np.testing.assert_array_equal(np.diff(a.start_ms), np.diff(b.start_ms))
            readers.add((a.reader, b.reader))
    assert len(readers) == len(dict(readers)) == len({sent for _, sent in readers})


def test_a_data_set_comes_back_the_same_and_no_secret_leaves(hub, data, capsys):
    assert push(data, "lab/eyes") == 0
    repo = hub.repo("lab/eyes", "dataset")
    assert repo.private and set(repo.files) == {"README.md", "gaze_vit.json", SHARD}
    assert "private dataset repository lab/eyes" in capsys.readouterr().out
    assert found_secrets(hub) == []
    assert_same_cohort(read_folder(locate("lab/eyes")), read_folder(data))
    assert len(load_data("lab/eyes")) == IMAGES


def test_the_search_finds_the_secrets_when_the_stock_client_sends_the_folder(hub, data):
    HfApi().create_repo("lab/stock")
    HfApi().upload_folder(repo_id="lab/stock", folder_path=data)
    assert set(SECRETS) - set(found_secrets(hub)) == {"wardseven", "pytest-", SECRETS[-1]}


def test_load_dataset_reads_it_with_stock_features_as_the_card_says(hub, data):
    push(data, "eyes", "--columns", "Severity")
    card = hub.repo("lab/eyes", "dataset").files["README.md"]
    rows = run_snippet(card)["data"]
    assert type(rows.features["image"]).__module__.startswith("datasets")
    assert rows.features["label"] == ClassLabel(names=["healthy", "glaucoma"])
    assert rows.column_names == ["image_id", "image", "label", "patient", "readings", "position", "eye", "severity"]
    assert list(rows["severity"]) == [str(i % 4) for i in range(IMAGES)]
    key = pd.read_csv(data / "hub_key.csv").set_index("replacement")["original"]
    for row in rows:
        expected = np.array(Image.open(data / "images" / key[row["image_id"]]))
        expected[:10, :40] = 0
        np.testing.assert_array_equal(row["image"], expected)
        assert row["image"].info == {}
    assert rows[1]["readings"][0]["start_ms"][0] == 150
    assert DatasetCard(card.decode()).data.task_categories == ["image-classification"]
    for fact in (b"Positive class: **glaucoma**", b"Patients: 12", b"18 have gaze", b"| glaucoma | 12 |", b"Thakoor"):
        assert fact in card
    assert b"synthetic" not in card


def test_splits_and_shards_keep_the_order_and_replace_an_earlier_upload(hub, data, monkeypatch):
    push(data, "lab/eyes")
    before = fetch_folder("lab/eyes")
    parts = [["train", "test", "train", "val"][i // 4 % 4] for i in range(IMAGES)]
    edit_table(data / "labels.csv", lambda table: table.assign(split=parts))
    monkeypatch.setattr(data_upload, "SHARD_PIXELS", 5 * 40 * 80)
    push(data, "lab/eyes")
    assert SHARD not in hub.repo("lab/eyes", "dataset").files
    assert "data/train-00002-of-00003.parquet" in hub.repo("lab/eyes", "dataset").files
    assert load_dataset("lab/eyes").num_rows == {"train": 12, "validation": 4, "test": 8}
    assert fetch_folder("lab/eyes") != before
    assert_same_cohort(read_folder(locate("lab/eyes")), read_folder(data))


@pytest.mark.parametrize("absent", [["readers"], ["readings"], ["fixations"], ["readers", "readings", "fixations"]])
def test_optional_tables_and_columns_may_be_absent(data, absent):
    edit_table(data / "labels.csv", lambda table: table[["image", "label"]])
    edit_table(data / "fixations.csv", lambda table: table[["image", "reader", "x", "y"]])
    for stem in absent:
        (data / f"{stem}.csv").unlink()
    assert push(data, "lab/eyes") == 0
    back = read_folder(locate("lab/eyes"))
    assert_same_cohort(back, read_folder(data))
    assert all(case.patient == case.image_id for case in back.cases)


def test_synthetic_data_says_so_and_stays_marked(hub, tmp_path):
    folder = synthesize(tmp_path / "synthetic", reports=20, size=(128, 64))
    assert push(folder, "lab/drawn") == 0
    assert b"**This data is synthetic**" in hub.repo("lab/drawn", "dataset").files["README.md"]
    assert_same_cohort(read_folder(locate("lab/drawn")), read_folder(folder))


@pytest.mark.parametrize("regions", [None, "name,left,top,right,bottom\nname,0,0,0.5,0.25\n"])
def test_images_without_a_hidden_region_go_only_when_stated_to_be_deidentified(hub, data, capsys, regions):
    (data / "regions.csv").write_text(regions) if regions else (data / "regions.csv").unlink()
    assert push(data, "lab/eyes") == 1
    assert "--deidentified" in capsys.readouterr().err and not hub.requests
    assert push(data, "lab/eyes", "--deidentified") == 0
    assert Image.open(fetch_folder("lab/eyes") / "images/image-00002.png").getpixel((0, 0)) == NAME_COLOUR
    assert b"the uploader stated" in hub.repo("lab/eyes", "dataset").files["README.md"]
    assert found_secrets(hub) == []


def test_images_of_another_layout_go_only_when_stated_to_be_deidentified(hub, data, capsys):
    path = min(path for path in (data / "images").rglob("*.png"))
    Image.open(path).resize((40, 120)).save(path)
    assert push(data, "lab/eyes") == 1
    assert "differ in shape" in capsys.readouterr().err and not hub.requests
    assert push(data, "lab/eyes", "--deidentified") == 0


def test_hidden_regions_are_blanked_even_when_deidentified(data):
    push(data, "lab/eyes", "--deidentified")
    assert Image.open(fetch_folder("lab/eyes") / "images/image-00002.png").getpixel((0, 0)) == (0, 0, 0)


def test_the_key_is_private_and_later_uploads_keep_its_numbers(data):
    edit_table(data / "labels.csv", lambda table: table[::-1])
    whole = (data / "labels.csv").read_text()
    edit_table(data / "labels.csv", lambda table: table[4:])
    push(data, "lab/eyes")
    first = (data / "hub_key.csv").read_text()
    assert stat.S_IMODE((data / "hub_key.csv").stat().st_mode) == 0o600
    (data / "labels.csv").write_text(whole)
    push(data, "lab/eyes")
    assert (data / "hub_key.csv").read_text().startswith(first)
    assert read_folder(locate("lab/eyes")).cases[0].image_id == "image-00021.png"
    assert_same_cohort(read_folder(locate("lab/eyes")), read_folder(data))


@pytest.mark.parametrize("replacement", ["MRN90001", "patient-00001", "reader-00009"])
def test_an_edited_key_cannot_send_a_name_or_merge_patients(hub, data, capsys, replacement):
    rows = f"kind,original,replacement\npatient,MRN90000,patient-00001\npatient,MRN90001,{replacement}\n"
    (data / "hub_key.csv").write_text(rows)
    assert push(data, "lab/eyes") == 1
    assert "hub_key.csv, row 3" in capsys.readouterr().err and not hub.requests


def test_nothing_goes_unless_the_key_was_written(hub, data, tmp_path, capsys):
    assert push(data, "lab/eyes", "--key", tmp_path / "absent/key.csv") == 1
    assert "--key" in capsys.readouterr().err and not hub.objects
    assert push(data, "lab/eyes", "--key", tmp_path / "key.csv") == 0
    assert (tmp_path / "key.csv").exists() and not (data / "hub_key.csv").exists()


@pytest.mark.parametrize("cell", ["see mrn90003", "asked dr. readerone", "like SCANFILE7", r"C:\scans\a"])
def test_a_named_column_that_holds_a_name_is_refused(hub, data, capsys, cell):
    edit_table(data / "labels.csv", lambda table: table.assign(notes=["", cell] * (IMAGES // 2)))
    assert push(data, "lab/eyes", "--columns", "notes") == 1
    assert "The column 'notes' holds" in capsys.readouterr().err and not hub.requests


def test_an_unknown_column_is_reported_with_the_choices(data, capsys):
    assert push(data, "lab/eyes", "--columns", "age") == 1
    assert "'Born', 'severity'" in capsys.readouterr().err


def test_users_text_stays_text_in_the_card_and_the_tables(hub, data):
    names = {"healthy": "=1+1", "glaucoma": "<b>x</b> | é"}
    (data / "readings.csv").unlink()
    edit_table(data / "labels.csv", lambda table: table.replace({"label": names}).assign(position="-3", readings="@a"))
    push(data, "lab/eyes", "--columns", "position", "readings")
    assert b"<b>" not in hub.repo("lab/eyes", "dataset").files["README.md"]
    back = read_folder(locate("lab/eyes"))
    assert set(back.classes) == set(names.values())
    assert back.cases[0].columns == {"eye": "OD", "position": "-3", "readings": "@a"}


def test_a_dry_run_lists_the_real_files_with_no_token_or_request(hub, data, tmp_path, capsys, monkeypatch):
    with monkeypatch.context() as without:
        without.delenv("HF_TOKEN")
        assert push(data, "lab/eyes", "--dry_run") == 0
        listed = capsys.readouterr().out
        assert push(data, "lab/eyes", "--dry_run", "--output_dir", tmp_path / "look") == 0
    assert not hub.requests and not (data / "hub_key.csv").exists()
    assert "private dataset" in listed and "stay: Born, severity" in listed
    push(data, "lab/eyes")
    files = hub.repo("lab/eyes", "dataset").files
    assert [line.strip() for line in listed.splitlines() if line.startswith("  ")] == list(files)
    assert {name: (tmp_path / "look" / name).read_bytes() for name in files} == files


def test_a_fetched_data_set_works_offline(hub, data, monkeypatch):
    push(data, "lab/eyes")
    folder = fetch_folder("lab/eyes")
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch_folder("lab/eyes") == folder and not hub.requests
    with pytest.raises(GazeError, match=r"no folder lab/other.*HF_HUB_OFFLINE"):
        fetch_folder("lab/other")


def test_a_dropped_download_leaves_no_half_folder(hub, data):
    push(data, "lab/eyes")
    hub.faults["GET .*parquet"] = "drop"
    with pytest.raises(GazeError, match="connection"):
        fetch_folder("lab/eyes")
    hub.faults.clear()
    assert len(read_folder(locate("lab/eyes"))) == IMAGES


def test_other_data_sets_are_refused_with_the_reason(hub, data):
    with pytest.raises(GazeError, match=r"no folder lab/eyes.*has no lab/eyes"):
        fetch_folder("lab/eyes")
    push(data, "lab/eyes")
    repo = hub.repo("lab/eyes", "dataset")
    files, renamed = repo.files, BytesIO()
    table = pq.read_table(BytesIO(files[SHARD]))
    pq.write_table(table.set_column(0, "image_id", pa.array(["../x.png"] * IMAGES)), renamed)
    later = json.dumps(json.loads(files["gaze_vit.json"]) | {"version": 2}).encode()
    for changed, reason in [
        ({SHARD: files[SHARD]}, "has no gaze_vit.json"),
        (files | {"gaze_vit.json": later}, "Upgrade gaze-vit"),
        (files | {SHARD: files[SHARD][:99]}, "Push it again"),
        (files | {SHARD: renamed.getvalue()}, "an image_id is"),
    ]:
        repo.commit(changed)
        with pytest.raises(GazeError, match=reason):
            fetch_folder("lab/eyes")
