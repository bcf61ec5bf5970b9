import errno
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from browser import open_page
from PIL import Image
from tiny_explained import CELL, CLASSES, SCANPATH, SIZE, learn_cue, planted, tiny

import gaze_vit
from gaze_core.errors import GazeError
from gaze_core.runs.folder import SPLIT
from gaze_core.runs.seen import LEFT_OUT
from gaze_core.training.processing import plain_processor
from gaze_vit.cli import main
from gaze_vit.explanation import alignment_figure, page
from gaze_vit.explanation.drawing import patch_strip

HOSTILE = "=<img src=x onerror=alert(1)>'é.png"


def save(model, folder, **config):
    model.config.update(config)
    model.save_pretrained(folder)
    plain_processor(model.config, size=SIZE).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """18 images at thrice the model's size, with the cue on the left. Readers look at it, except on image 14.

    The first nine are for training. Image 13 has a wrong label, and image 17 no gaze.
    """
    folder = tmp_path_factory.mktemp("données du labo")
    (folder / "images").mkdir()
    labels = np.arange(18) % 3
    images, places = planted(labels, 1, [cell for cell in SCANPATH if cell[0]])
    names = [*(f"{i:02}.png" for i in range(17)), HOSTILE]
    for name, image in zip(names, images, strict=True):
        Image.fromarray(image.transpose(1, 2, 0).repeat(3, 0).repeat(3, 1)).save(folder / "images" / name)
    labels[13], places[14] = 2, (3, 7)
    split = ["train"] * 6 + ["validation"] * 3 + ["test"] * 9
    pd.DataFrame({"image": names, "label": np.take(CLASSES, labels), "split": split}).to_csv(
        folder / "labels.csv", index=False
    )
    centres = (places[:17] + 0.5) * CELL / SIZE
    rows = [(name, reader, x, y) for name, (y, x) in zip(names, centres, strict=False) for reader in "AB"]
    pd.DataFrame(rows, columns=["image", "reader", "x", "y"]).to_csv(folder / "fixations.csv", index=False)
    (folder / "regions.csv").write_text(
        "name,left,top,right,bottom,hide\n<b>left,0,0,0.5,1,no\nright,0.5,0.1,1,1,no\nname,0.999,0,1,0.001,yes\n"
    )
    return folder


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    """A real OGA run, which hardly moves a model that knows the cue."""
    folder = tmp_path_factory.mktemp("run")
    model = learn_cue(tiny("vit"))
    # A data folder's classes are in alphabetical order, and training keeps a classifier only for the same order.
    order = np.argsort(CLASSES)
    model.classifier.load_state_dict({key: value[order] for key, value in model.classifier.state_dict().items()})
    start = save(model, folder / "start", id2label=dict(enumerate(sorted(CLASSES))))
    flags = {"num_train_epochs": 3, "learning_rate": 1e-6, "head_learning_rate": 1e-6, "logging_steps": 1}
    gaze_vit.train("oga", data, folder / "out", model_name_or_path=str(start), use_cpu=True, **flags)
    return folder / "out"


@pytest.fixture(scope="module")
def written(run, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained") / "é out"
    return gaze_vit.explain(run, data, output_dir=folder, faithfulness=True), folder


def test_the_results_agree_with_predict_and_with_training(written, run, data):
    found, folder = written
    predicted = gaze_vit.predict(run, data).set_index("image")
    columns = [f"p_{name}" for name in CLASSES]
    np.testing.assert_allclose(found.table[columns], predicted.loc[found.table["image"], columns], atol=1e-5)
    assert found.table["part"].tolist() == ["train"] * 6 + ["validation"] * 3 + ["test"] * 9
    results = json.loads((run / "all_results.json").read_text())
    cc = found.agreement.set_index(["against", "map"]).loc["all readers"]
    assert cc.loc["marginal", "cc"] == pytest.approx(results["test_gaze_cc"], abs=1e-4)
    assert cc.loc["class_token", "cc"] == pytest.approx(results["test_class_token_gaze_cc"], abs=1e-4)
    assert set(cc["images"]) == {8}
    assert found.faithfulness["images"].iloc[0] == 9
    assert pd.read_csv(folder / "explained.csv")["image"].iloc[-1] == f"'{HOSTILE}"
    shares = found.region_shares.groupby("group", sort=False)
    assert shares["images"].first().to_dict() == {
        "all images": 9, "labelled blue": 4, "labelled plain": 3, "labelled red": 2, "right": 8, "wrong": 1,
    }  # fmt: skip
    np.testing.assert_allclose(shares[["area", "model", "gaze"]].sum(), 1, atol=1e-5)


def test_the_pages_controls_work(written):
    found, folder = written
    with open_page(folder / "report.html") as tab:

        def names():
            return tab.locator(".card:not([hidden]) h3").all_text_contents()

        assert "patient images" in tab.inner_text("#privacy-notice")
        assert names()[0] == "13.png" and HOSTILE in names()
        assert tab.locator(".part", has_text="training image").count() == 6
        assert tab.locator("#alignment img, #regions img, #faithfulness table, #agreement table").count() == 4
        for show, expected in (("wrong", ["13.png"]), ("right", [n for n in names() if n != "13.png"])):
            tab.select_option("#show", show)
            assert names() == expected
        tab.select_option("#show", "disagreeing")
        assert set(names()) == set(found.table.query("gaze_cc < 0.2")["image"]) and "14.png" in names()
        tab.select_option("#show", "all")
        for sort, sign in (("unsure", 1), ("sure", -1)):
            tab.select_option("#sort", sort)
            assert (sign * np.diff([found[name].confidence for name in names()]) >= 0).all()
        tab.select_option("#sort", "disagreement")
        tab.select_option("#map", "marginal")
        assert names()[-1] == HOSTILE
        assert (np.diff([found[name].gaze_cc["marginal"] for name in names()[:-1]]) > -1e-4).all()
        tab.select_option("#part", "test")
        tab.fill("#search", "11")
        assert names() == ["11.png"] and tab.inner_text("#count") == "1 of 18 images"
        card = tab.locator(".card:not([hidden])")
        card.scroll_into_view_if_needed()
        heat = card.locator("[data-map].heat:visible")
        assert heat.get_attribute("data-map") == "marginal"
        tab.fill("#opacity", "0.25")
        assert heat.evaluate("e => getComputedStyle(e).opacity") == "0.25"
        box = heat.bounding_box()
        assert box["width"] / box["height"] == pytest.approx(2, abs=0.01)
        tab.check("#large")
        assert heat.bounding_box()["width"] > 2.5 * box["width"]


def test_a_foi_page_shows_the_order_and_what_is_never_reached(data, tmp_path):
    found = gaze_vit.explain(save(tiny("foi"), tmp_path / "foi"), data, output_dir=tmp_path, figures="svg", limit=1)
    assert found.never_reached == ["right"]
    one = found[0]
    assert one.map[1, 2] == pytest.approx(one.patch_maps[one.map_name][[1, 4]].sum())
    assert one.part == "unknown" and found.agreement is None
    with open_page(tmp_path / "report.html") as tab:
        assert "right" in tab.inner_text("#never-reached")
        assert tab.is_visible("#unknown-notice")
        assert tab.locator("#scanpath text").all_text_contents() == [str(n) for n in range(1, 14) if n != 5]
        tab.locator(".card").scroll_into_view_if_needed()
        assert tab.is_visible(".order") and tab.is_visible(".strip")
        tab.uncheck("#order")
        assert not tab.is_visible(".order")


def test_the_strip_holds_the_patches_in_viewing_order():
    numbers = np.arange(32, dtype=np.uint8).reshape(4, 8).repeat(20, 0).repeat(20, 1)
    strip = np.asarray(patch_strip(Image.fromarray(numbers).convert("RGB"), np.array(SCANPATH * 4), (4, 8)))
    assert strip[::30, ::20, 0].ravel().tolist() == [8 * r + c for r, c in SCANPATH * 4] + [255] * 48


def test_a_single_image_keeps_its_folders_label_gaze_and_hidden_regions(run, data, tmp_path, written):
    shutil.copy(data / "images/01.png", tmp_path / "copy.png")
    Image.new("L", (30, 90), 128).save(tmp_path / "other.png")
    found = gaze_vit.explain(run, data / "images/10.png", [tmp_path, data / "images/../images/10.png"])
    assert [(one.part, one.label, len(one.case.xy)) for one in found] == [
        ("test", "red", 2), ("train", None, 0), ("new", None, 0),
    ]  # fmt: skip
    np.testing.assert_allclose(found[0].map, written[0]["10.png"].map, atol=1e-4)
    assert found[2].picture().size == (30, 90)
    assert all(one.picture().getpixel((one.picture().width - 1, 0)) == (0, 0, 0) for one in found)
    assert found.region_shares["images"].max() == 1


def test_a_rerun_leaves_nothing_of_the_last(run, data, tmp_path, capsys):
    command = ["explain", str(run), str(data), "--output_dir", str(tmp_path), "--part", "test"]
    assert main([*command, "--limit", "3", "--faithfulness", "2", "--figures", "pdf", "--bf16"]) == 0
    assert "random" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "explained.csv")
    assert sorted(table["label"]) == sorted(CLASSES) and set(table["part"]) == {"test"}
    printed = sorted(path.stem.removeprefix("explain-") for path in tmp_path.glob("figures/*.pdf"))
    assert printed == ["0001", "0002", "0003", "alignment", "regions"]
    (tmp_path / "figures/explain-mine.pdf").touch()
    assert main([*command, "--limit", "1", "--map", "rollout"]) == 0
    assert not (tmp_path / "faithfulness.csv").exists()
    assert [path.name for path in tmp_path.glob("figures/*")] == ["explain-mine.pdf"]


def test_a_full_disk_leaves_no_page_beside_other_tables(run, data, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = ["explain", str(run), str(data), "--output_dir", str(tmp_path), "--limit", "1"]
    assert main(command) == 0
    monkeypatch.setattr("gaze_vit.explanation.outputs.write_table", full)
    assert main(command) == 1
    assert not (tmp_path / "report.html").exists()


def test_another_commands_page_is_not_replaced(run, data, tmp_path):
    (tmp_path / "report.html").write_text("a study")
    with pytest.raises(GazeError, match="that explain did not write"):
        gaze_vit.explain(run, data, output_dir=tmp_path)
    assert (tmp_path / "report.html").read_text() == "a study"


def test_images_left_out_of_a_run_are_marked_and_not_held_out(run, data, tmp_path):
    model = shutil.copytree(run, tmp_path / "model")
    pd.read_csv(model / SPLIT).replace({"split": {"test": LEFT_OUT}}).to_csv(model / SPLIT, index=False)
    found = gaze_vit.explain(model, data / "images/10.png", output_dir=tmp_path)
    assert not found.held_out and found[0].caption.endswith("that the run left out")
    assert 'part warning">image that the run left out' in (tmp_path / "report.html").read_text()
    with pytest.raises(GazeError, match=r"Leave the flag out\.$"):
        gaze_vit.explain(model, data / "images/10.png", part="test")


def test_a_long_list_is_cut_to_the_errors_and_says_so(written, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_CARDS", 1)
    text = page.write_report(written[0], tmp_path / "report.html").read_text()
    assert "cut-notice" in text and text.count("<article") == 1 and "<h3>13.png" in text


@pytest.mark.parametrize("kind", ["control", "resnet", "swin"])
def test_an_overlay_model_is_explained_on_what_it_receives(kind, data, tmp_path):
    model = save(tiny(kind), tmp_path / "model", gaze_overlay="own")
    found = gaze_vit.explain(model, data, output_dir=tmp_path, limit=2, faithfulness=1)
    predicted = gaze_vit.predict(model, data).set_index("image")
    np.testing.assert_allclose(found.table["p_red"], predicted.loc[found.table["image"], "p_red"], atol=1e-5)
    text = (tmp_path / "report.html").read_text()
    assert "overlay-notice" in text and "Do not rely on this map" in text


def test_figure_2_draws_the_runs_own_log(run, tmp_path):
    log = json.loads((run / "trainer_state.json").read_text())["log_history"]
    figure = alignment_figure(run)
    expected = [[entry["step"], entry["alignment_loss"]] for entry in log if "alignment_loss" in entry]
    assert expected and figure.axes[-1].lines[-1].get_xydata().tolist() == expected
    titles = [axes.get_title() for axes in figure.axes if axes.get_title()]
    assert titles[0] == "Step 0" and titles[-2:] == ["Step 3", "Readers' gaze"]
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(GazeError, match="no log of the alignment loss"):
        alignment_figure(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"map": "attention"}, "--map is 'attention'"),
        ({"part": "val"}, "--part is 'val'"),
        ({"limit": 0}, "--limit is 0"),
        ({"faithfulness": -1}, "--faithfulness is -1"),
        ({"figures": "pdf"}, "Give --output_dir"),
        ({"output_dir": f"{__file__}/out"}, "cannot be written"),
    ],
)
def test_a_wrong_flag_is_reported_before_the_model_loads(flags, message, data):
    with pytest.raises(GazeError, match=message):
        gaze_vit.explain("no such model", data, **flags)


def test_mistakes_in_the_images_are_named(run, data, tmp_path):
    with pytest.raises(GazeError, match="--part new leaves no image"):
        gaze_vit.explain(run, data, part="new")
    for name in ("a.png", "b.jpg"):
        (tmp_path / name).write_text("not an image")
    with pytest.raises(GazeError, match=r"(?s)2 problems.*a\.png.*b\.jpg"):
        gaze_vit.explain(run, tmp_path)
