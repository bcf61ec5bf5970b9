import numpy as np
import pandas as pd
import pytest
import torch
import transformers as tf
from scipy import stats
from tiny_explained import GRID, KINDS, SCANPATH, SIZE, learn_cue, normalised, planted, tiny

from gaze_core.errors import GazeError
from gaze_vit.explanation.faithfulness import deletion_and_insertion, summarize
from gaze_vit.explanation.layout import Layout
from gaze_vit.explanation.maps import patch_maps
from oga_vit.loss import alignment_loss, marginalize_attention

CUED = 1 + np.arange(20) % 2


def grid_maps(model, images):
    layout = Layout.of(model.config, images.shape[2:])
    probabilities, maps = patch_maps(model, layout, normalised(images))
    return layout, probabilities.numpy(), {name: layout.on_grid(values.numpy()) for name, values in maps.items()}


def peaks(maps):
    return np.column_stack(np.unravel_index(maps.reshape(len(maps), -1).argmax(1), maps.shape[1:]))


def gains(model, images):
    layout, probabilities, maps = grid_maps(model, images)
    rows, rng = [], np.random.default_rng(0)

    @torch.no_grad()
    def predict(batch):
        return model(pixel_values=normalised(batch)).logits.softmax(-1).numpy()

    for i, image in enumerate(images):
        own = {name: values[i] for name, values in maps.items()}
        scores = deletion_and_insertion(predict, image, probabilities[i].argmax(), own, layout.visible, rng)
        rows += [(i, i, name, *pair) for name, pair in scores.items()]
    return summarize(pd.DataFrame(rows, columns=["image", "group", "map", "deletion", "insertion"]))


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_map_finds_a_planted_cue(kind):
    cells = SCANPATH if kind == "foi" else None
    model = learn_cue(tiny(kind), cells)
    images, places = planted(CUED, 0, cells)
    layout, probabilities, maps = grid_maps(model, images)
    assert (probabilities.argmax(1) == CUED).all()
    distance = np.abs(peaks(maps[layout.choose(None)]) - places).max(1)
    # A ResNet's features straddle the cells, since each strided convolution is centred on its first pixel.
    assert (distance <= (kind == "resnet")).mean() >= 0.9
    assert gains(model, images[:10]).loc[layout.choose(None), "low"] > 0.2, "deleting the cue must cost the prediction"


def test_the_default_map_is_not_fooled_by_attention_trained_to_look_elsewhere():
    corner = torch.eye(32)[:1].expand(18, -1)
    model = tiny("vit")
    elsewhere = np.argwhere(np.ones(GRID))[1:]
    learn_cue(
        model, elsewhere, lambda out: 0.2 * alignment_loss(marginalize_attention(out.attentions[-1]), corner), 150
    )
    images, places = planted(CUED, 0, elsewhere)
    layout, _, maps = grid_maps(model, images)
    assert (peaks(maps["marginal"]) == 0).all()
    assert (peaks(maps[layout.choose(None)]) == places).all(1).mean() >= 0.9
    table = gains(model, images)
    assert table.loc[layout.choose(None), "low"] > 0.2
    assert table.loc["random", "gain"] == 0


@pytest.mark.parametrize("kind", ["vit", "deit", "beit-class", "control"])
def test_maps_equal_the_papers_matrix_products(kind, monkeypatch):
    model = tiny(kind, initializer_range=0.3)
    images = planted(CUED[:3], 0)[0]
    _, _, maps = grid_maps(model, images)

    def layer_norm(x, _shape, weight, bias, eps):
        return (x - x.mean(-1, keepdim=True)) / (
            x.var(-1, correction=0, keepdim=True) + eps
        ).sqrt().detach() * weight + bias

    monkeypatch.setattr(torch.nn.functional, "layer_norm", layer_norm)
    for i in range(len(images)):
        output = model(pixel_values=normalised(images[i : i + 1]), output_attentions=True)
        p = output.logits.double().softmax(-1).max()
        gradients = torch.autograd.grad(torch.log(p / (1 - p)), output.attentions)
        rolled = relevant = identity = torch.eye(output.attentions[0].shape[-1])
        for attention, gradient in zip(output.attentions, gradients, strict=True):
            rolled = (0.5 * attention[0].mean(0) + 0.5 * identity) @ rolled
            relevant = relevant + (attention * gradient)[0].clamp(min=0).mean(0) @ relevant
        last = output.attentions[-1][0].mean(0)
        expected = {"rollout": rolled[0], "relevance": relevant[0], "class_token": last[0], "marginal": last.mean(0)}
        for name, row in expected.items():
            patches = row.detach()[-32:].reshape(GRID)
            np.testing.assert_allclose(maps[name][i], patches / patches.sum(), atol=2e-5, err_msg=name)


def test_grad_cam_of_a_resnet_is_its_class_activation_map():
    model, images = tiny("resnet", id2label={0: "a", 1: "b"}), planted(CUED[:4], 0)[0][:, :, :30, :61]
    _, probabilities, maps = grid_maps(model, images)
    with torch.no_grad():
        features = model.resnet(normalised(images)).last_hidden_state
        weight, predicted = model.classifier[1].weight, probabilities.argmax(1)
        expected = torch.einsum("bchw,bc->bhw", features, weight[predicted] - weight[1 - predicted]).relu()
    np.testing.assert_allclose(maps["grad_cam"], expected / expected.sum((1, 2), keepdim=True), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_explaining_changes_neither_the_model_nor_its_prediction(kind):
    model, images = tiny(kind), planted(CUED[:2], 0)[0]
    before = model.config._attn_implementation
    with torch.no_grad():
        layout, probabilities, maps = grid_maps(model, images)
        np.testing.assert_allclose(probabilities, model(pixel_values=normalised(images)).logits.softmax(-1), atol=1e-6)
    assert layout.grid == GRID
    assert model.config._attn_implementation == before
    assert all(p.requires_grad and p.grad is None for p in model.parameters())
    for values in maps.values():
        assert (values >= 0).all() and not values[:, ~layout.visible].any()
        assert set(values.sum((1, 2)).round(4)) <= {0, 1}


@pytest.mark.parametrize(
    ("kind", "name"), [("resnet", "rollout"), ("swin", "rollout"), ("beit", "class_token"), ("vit", "grad_cam")]
)
def test_a_map_that_does_not_apply_is_refused_by_name(kind, name):
    with pytest.raises(GazeError, match=f"--map {name} does not apply to this {kind} model: .* Use "):
        Layout.of(tiny(kind).config, SIZE).choose(name)


def test_an_unknown_kind_of_model_is_refused():
    config = tf.ConvNextConfig(hidden_sizes=[4], depths=[1], num_stages=1)
    with pytest.raises(GazeError, match="convnext"):
        Layout.of(config, SIZE)


def test_deletion_and_insertion_rank_only_what_the_model_sees():
    """The model's probability is the share of ten visible cells that are still white."""
    visible = np.zeros(GRID, dtype=bool)
    visible[:2, :5] = True
    pixels = np.repeat(255 * visible[None].astype(np.uint8), 3, axis=0)
    maps = {"backwards": 1.0 * ~visible}
    scores = deletion_and_insertion(
        lambda batch: batch[:, :1, visible].mean(-1) / 255, pixels, 0, maps, visible, np.random.default_rng(0)
    )
    kept = np.mean([1, 2, 5]) / 10
    assert scores == {"backwards": pytest.approx((1 - kept, kept)), "random": pytest.approx((1 - kept, kept))}


def test_the_interval_is_a_paired_t_interval_over_patients():
    values = np.random.default_rng(0).random((2, 8, 2))
    rows = [(i, i // 2, name, *values[m, i]) for m, name in enumerate(["relevance", "random"]) for i in range(8)]
    table = summarize(pd.DataFrame(rows, columns=["image", "group", "map", "deletion", "insertion"]))
    margins = (values[..., 1] - values[..., 0]).reshape(2, 4, 2).mean(-1)
    expected = stats.ttest_rel(*margins).confidence_interval()
    assert tuple(table.loc["relevance", ["low", "high"]]) == pytest.approx(tuple(expected))
