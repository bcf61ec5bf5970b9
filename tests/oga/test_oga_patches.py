"""Drawn patches, augmentation and gaze targets against naive references."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oga_references import PREFIX, assert_same, make_trainer, step
from scipy import ndimage
from tiny import BACKBONES, tiny_model, tiny_rows
from torch.nn import functional as F

from gaze_core import GazeError
from gaze_core.data.cohort import Case, Cohort, Reading
from gaze_core.data.guidance import Guidance, MeanMaps
from oga_vit import OGATrainingArguments, OGAViT
from oga_vit.augmentation import blurred, draw_views, telling_mean, viewed
from oga_vit.patches import Drawn, blanked_undrawn, draw_patches
from oga_vit.targets import Targets


@pytest.mark.parametrize("power", [1, 4])
def test_patches_are_drawn_as_numpy_draws_without_replacement(power):
    torch.manual_seed(0)
    shares, random = np.array([0.5, 0.3, 0.15, 0.05, 0.0]), np.random.default_rng(0)
    drawn = draw_patches(torch.tensor(shares).expand(4000, -1), 2, power=power).patches
    shares = shares**power / (shares**power).sum()
    expected = np.concatenate([random.choice(5, 2, replace=False, p=shares) for _ in range(4000)])
    assert np.bincount(drawn.flatten(), minlength=5) / 4000 == pytest.approx(
        np.bincount(expected, minlength=5) / 4000, abs=0.03
    )
    uniform = draw_patches(torch.zeros(4000, 5), 2).patches
    assert np.bincount(uniform.flatten()) / 4000 == pytest.approx([0.4] * 5, abs=0.03)


def test_decoys_are_another_images_unviewed_patches_and_carry_no_gaze():
    weights = torch.zeros(4, 16)
    weights[0, :3] = weights[1, 3:6] = weights[3, 6:9] = 1 / 3
    for seed in range(20):
        torch.manual_seed(seed)
        drawn = draw_patches(weights, 5, decoys=2)
        assert drawn.images[:, 3:].tolist() == [[3, 3], [0, 0], [2, 2], [3, 3]]
        assert not weights[drawn.images[:2, 3:], drawn.patches[:2, 3:]].any()
        assert_same(drawn.of_heatmaps(weights[:, None])[0, 0], torch.tensor([1, 1, 1, 0, 0]) / 3)


@pytest.mark.parametrize("kind", [kind for kind in BACKBONES if kind != "swin"])
def test_drawn_patches_equal_the_whole_image_with_the_others_masked(kind):
    model, prefix = tiny_model(kind, attention="eager").eval(), PREFIX[kind]
    pixels, drawn = torch.randn(3, 3, 32, 32), draw_patches(torch.rand(3, 16), 5)
    tokens = torch.cat([torch.arange(prefix).expand(3, -1), drawn.patches + prefix], dim=1)
    mask = torch.full((3, 16 + prefix), -1e9).scatter(1, tokens, 0)[:, None, None].expand(-1, 1, 16 + prefix, -1)
    whole = model.base_model(pixels, attention_mask=mask).last_hidden_state
    network = OGAViT(model)
    kept = whole.take_along_dim(tokens[..., None], dim=1)
    assert_same(network(pixels, drawn=drawn).logits, model.classifier(network.backbone.pool(kept)))


def test_a_decoy_equals_pasting_the_other_images_patch():
    model, pixels = tiny_model().eval(), torch.randn(2, 3, 32, 32)
    patches, pasted = torch.tensor([[0, 5], [1, 2]]), pixels.clone()
    pasted[0, :, 8:16, 8:16] = pixels[1, :, 8:16, 8:16]
    found = OGAViT(model)(pixels, drawn=Drawn(torch.tensor([[0, 1], [1, 1]]), patches))
    assert_same(found.logits, OGAViT(model)(pasted, drawn=Drawn(torch.tensor([[0, 0], [1, 1]]), patches)).logits)


def test_undrawn_patches_are_blanked_for_swin():
    shown = blanked_undrawn(torch.ones(1, 3, 4, 6), Drawn(torch.zeros(1, 1), torch.tensor([[5]])), (2, 3))
    assert shown.sum() == shown[..., 2:, 4:].sum() == 12


@pytest.mark.parametrize("kind", BACKBONES)
def test_what_nobody_looked_at_cannot_change_a_step(kind, tmp_path):
    gaze = torch.zeros(4, 4)
    gaze[:2, :2] = 0.25
    rows, found = [row | {"heatmap": gaze} for row in tiny_rows(3)], []
    for _ in range(2):
        trainer = make_trainer(tiny_model(kind), rows, tmp_path, patch_share=0.25, patch_blur=0, align="both")
        found.append(step(trainer, rows))
        for row in rows:
            row["pixel_values"][:, 16:] += 3
    assert_same(*found)


@pytest.mark.parametrize("flip", [False, True])
def test_an_image_without_gaze_shows_only_what_readers_view_on_the_others(flip, tmp_path):
    gaze = torch.zeros(4, 4)
    gaze[:2, :2] = 0.25
    rows, found = [row | {"heatmap": gaze * (k < 10)} for k, row in enumerate(tiny_rows(14))], []
    settings = {"patch_share": 0.25, "patch_blur": 0, "flip": flip, "patch_by_mean": True}
    for _ in range(2):
        trainer = make_trainer(tiny_model(), rows, tmp_path, per_device_train_batch_size=2, **settings)
        trainer.train()
        found.append(trainer.model.state_dict())
        for row in rows:
            row["pixel_values"][:, 17:] += 3
            row["pixel_values"][:, :, 17:] += 3
    assert_same(*found)


@given(st.integers(0, 10_000))
def test_gaze_moves_with_the_image(seed):
    torch.manual_seed(seed)
    gaze = torch.zeros(3, 6, 8)
    gaze[:, 2, 3], gaze[:, 3, 5] = 0.7, 0.3
    pixels = gaze.repeat_interleave(16, 1).repeat_interleave(16, 2)[:, None]
    saccades = gaze.flatten(1)[:, :, None] * gaze.flatten(1)[:, None]
    batch = {"pixel_values": pixels, "heatmap": gaze, "transitions": saccades}
    moved = viewed(batch, *draw_views(3, 0.6, True, "cpu"), (6, 8))
    brightness = torch.nn.functional.avg_pool2d(moved["pixel_values"], 16)[:, 0]
    torch.testing.assert_close(moved["heatmap"], brightness / brightness.sum((1, 2), keepdim=True), atol=0.02, rtol=0)
    assert_same(moved["transitions"].sum(1), moved["heatmap"].flatten(1))


def test_blur_is_a_gaussian_that_keeps_the_sum():
    gaze = torch.zeros(15, 15, dtype=torch.float64)
    gaze[7, 6] = 1
    assert blurred(gaze, 1.2).numpy() == pytest.approx(ndimage.gaussian_filter(gaze.numpy(), 1.2, truncate=6), abs=1e-5)
    assert blurred(gaze.roll(7, 0), 1.2).sum().item() == pytest.approx(1)


def reading(reader, role, xy, durations=None):
    xy = np.array(xy, float)
    return Reading(reader, xy, np.zeros(len(xy)), np.array(durations or [np.nan] * len(xy)), role=role)


def case(*readings):
    return Case("image", Path("image"), 0, "patient", readings)


CASE = case(
    reading("a", "expert", [(0.1, 0.1), (0.9, 0.1), (0.9, 0.9)], [100, 100, 200]),
    reading("b", "resident", [(0.1, 0.9)], [600]),
)


def targets(one=CASE, **settings):
    args = OGATrainingArguments(**settings)
    return Targets.for_training(args, 2, (2, 2), Cohort((one,), ("x",)))


def test_targets_by_duration_expertise_order_and_role():
    assert targets().heatmap(CASE).tolist() == [[0.25, 0.25], [0.25, 0.25]]
    assert targets(weigh_by_duration=True).heatmap(CASE).tolist() == [[0.1, 0.1], [0.6, 0.2]]
    assert (3 * targets(experts_only=True).heatmap(CASE)).tolist() == [[1, 1], [0, 1]]
    assert np.argwhere(targets().transitions(CASE) == 0.5).tolist() == [[0, 1], [1, 3]]
    heads = targets(heads_for="role").head_heatmaps(CASE)
    assert 6 * heads == pytest.approx(np.array([[[1, 1], [0, 1]], [[0, 0], [3, 0]]]))


def test_more_readers_than_heads_share_them():
    crowded = case(*(reading(name, None, [(0.5, 0.5)]) for name in "abc"))
    assert targets(crowded, heads_for="reader").heads == [["a", "c"], ["b"]]
    for settings, cure in (({"heads_for": "role"}, "readers.csv"), ({"weigh_by_duration": True}, "duration_ms")):
        with pytest.raises(GazeError, match=cure):
            targets(crowded, **settings)


def test_controls_change_whose_gaze_an_image_gets():
    corners = [(0.1, 0.1), (0.9, 0.1), (0.1, 0.9)]
    cases = (*(case(reading("a", None, [xy] * (1 + k))) for k, xy in enumerate(corners)), case())
    part, training = Cohort(cases, ("x",)), Cohort(cases[:2], ("x",))

    def received(mode):
        column = MeanMaps(Guidance(mode, training).sources(part), Targets((2, 2)).heatmap, (2, 2))
        return np.stack([column[row].ravel() for row in range(4)])

    assert received("own").tolist() == np.diag([1, 1, 1, 0]).tolist()
    assert not received("none").any()
    assert received("mean").tolist() == [[0.5, 0.5, 0, 0]] * 3 + [[0] * 4]
    shuffled = received("shuffled")
    assert not shuffled.diagonal().any() and shuffled.sum(0).tolist() == shuffled.sum(1).tolist() == [1, 1, 1, 0]


def one_cell_each(cells):
    return F.one_hot(torch.as_tensor(cells), 256).float().view(-1, 16, 16)


@pytest.mark.parametrize(
    ("cells", "is_used"),
    [([17], False), ([17] * 9, False), ([*range(0, 256, 5)], False), ([17, 18, 33, 34] * 3, True)],
    ids=["one image", "few images", "findings anywhere", "many that agree"],
)
def test_the_mean_heatmap_steers_other_images_only_where_it_foretells_gaze(cells, is_used, tmp_path):
    mean = telling_mean(one_cell_each(cells), OGATrainingArguments(tmp_path, patch_share=0.4))
    assert mean.flatten()[17].item() == pytest.approx(0.25) if is_used else mean is None
