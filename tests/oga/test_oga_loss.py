"""The trainer's loss and gradients against the equations, for every backbone and setting."""

import numpy as np
import pytest
import torch
from oga_references import PREFIX, assert_same, cross_entropy_with_gaze, equation_1, make_trainer, step
from scipy import stats
from tiny import BACKBONES, tiny_model, tiny_rows
from transformers import AutoModelForImageClassification, ResNetConfig

from gaze_core import GazeError
from oga_vit import OGAViT, alignment_loss, marginalize_attention

ROWS = tiny_rows(6, without_gaze=(1, 4))


def test_marginal_map_drops_prefix_keys_and_sums_to_one():
    attention = torch.tensor([[[[0.5, 0.5, 0.0], [0.2, 0.2, 0.6], [0.8, 0.2, 0.0]]]])
    assert_same(marginalize_attention(attention), torch.tensor([[0.6, 0.4]]))


def test_alignment_is_the_entropy_at_a_perfect_match_and_ignores_images_without_gaze():
    gaze = torch.tensor([[0.25, 0.75, 0.0], [0.0, 0.0, 0.0]])
    assert alignment_loss(gaze, gaze).item() == pytest.approx(stats.entropy([0.25, 0.75]))
    assert alignment_loss(gaze, torch.zeros(2, 3)).item() == 0


@pytest.mark.parametrize("kind", BACKBONES)
def test_loss_and_gradients_equal_equation_1(kind, tmp_path):
    trainer = make_trainer(tiny_model(kind), ROWS, tmp_path, alpha=0.3)
    assert_same(step(trainer, ROWS), equation_1(tiny_model(kind, attention="eager"), ROWS, 0.3))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, {}) for kind in BACKBONES),
        ("beit", {"use_mean_pooling": False, "use_shared_relative_position_bias": True, "layer_scale_init_value": 0.0}),
        ("beit", {"use_relative_position_bias": False, "use_absolute_position_embeddings": True}),
        ("dinov2", {"use_swiglu_ffn": True, "drop_path_rate": 0.3}),
        ("swin", {"use_absolute_embeddings": True}),
        ("vit", {"qkv_bias": False, "hidden_dropout_prob": 0.3, "attention_probs_dropout_prob": 0.3}),
    ],
)
def test_the_forward_pass_equals_the_stock_models(kind, settings):
    model, pixels = tiny_model(kind, attention="eager", **settings).eval(), torch.randn(2, 3, 32, 32)
    found, expected = OGAViT(model)(pixels), model(pixels, output_attentions=True)
    assert_same((found.logits, found.attentions), (expected.logits, expected.attentions[-1:]))


@pytest.mark.parametrize("kind", [kind for kind in BACKBONES if kind not in ("vit", "deit")])
def test_dropout_falls_where_the_stock_model_has_it(kind):
    model = tiny_model(kind, hidden_dropout_prob=0.2, attention_probs_dropout_prob=0.2, drop_path_rate=0.3).train()
    pixels, found = torch.randn(4, 3, 32, 32), []
    for network in (model, OGAViT(model)):
        torch.manual_seed(1)
        found.append(network(pixels).logits)
    assert_same(*found)


def test_a_model_with_a_forward_pass_of_its_own_is_refused(tmp_path):
    class Doubled(type(tiny_model())):
        def forward(self, pixel_values):
            return super().forward(2 * pixel_values)

    with pytest.raises(GazeError, match="stock forward pass"):
        make_trainer(Doubled(tiny_model().config), ROWS, tmp_path)


def test_layers_large_enough_for_the_fast_products_give_the_same(tmp_path):
    shape = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
    found = step(make_trainer(tiny_model(**shape), ROWS, tmp_path), ROWS)
    torch.testing.assert_close(
        found, equation_1(tiny_model(attention="eager", **shape), ROWS, 0.05), atol=1e-4, rtol=1e-3
    )


@pytest.mark.parametrize(("align", "layers"), [("class_token", 1), ("both", 1), ("all", 2), ("class_token", 3)])
def test_chosen_queries_and_layers(align, layers, tmp_path):
    queries = {"all": [slice(None)], "class_token": [slice(1)], "both": [slice(None), slice(1)]}[align]

    def alignment(attentions):
        each = [cross_entropy_with_gaze(one, ROWS, 1, some) for one in attentions[-layers:] for some in queries]
        return sum(each) / len(each)

    trainer = make_trainer(tiny_model(), ROWS, tmp_path, alpha=0.3, align=align, aligned_layers=layers)
    assert_same(step(trainer, ROWS), equation_1(tiny_model(attention="eager"), ROWS, 0.3, alignment))


@pytest.mark.parametrize("kind", ["beit", "swin"])
def test_all_queries_stand_in_where_the_head_reads_no_class_token(kind, tmp_path):
    trainer = make_trainer(tiny_model(kind), ROWS, tmp_path, align="class_token")
    assert_same(step(trainer, ROWS), equation_1(tiny_model(kind, attention="eager"), ROWS, 0.05))


def test_order_aligns_each_patch_with_the_next_fixated(tmp_path):
    saccades = [(0, 5), (5, 5), (5, 14)]
    transitions = torch.zeros(16, 16)
    transitions[tuple(zip(*saccades, strict=True))] = 1 / 3
    rows = [row | {"transitions": transitions} for row in tiny_rows(2, without_gaze=())]

    def alignment(attentions):
        between = attentions[-1].mean(1)[:, 1:, 1:]
        order = sum(-torch.log(between[:, i, j] / between[:, i].sum(-1)).mean() for i, j in saccades) / 3
        return cross_entropy_with_gaze(attentions[-1], rows, 1) + 0.5 * order

    trainer = make_trainer(tiny_model(), rows, tmp_path, alpha=0.3, order_weight=0.5)
    assert_same(step(trainer, rows), equation_1(tiny_model(attention="eager"), rows, 0.3, alignment))


def test_each_head_is_aligned_with_its_own_heatmap(tmp_path):
    first, second = tiny_rows(2, without_gaze=()), tiny_rows(2, seed=1, without_gaze=())
    rows = [
        a | {"head_heatmaps": torch.stack([a["heatmap"], b["heatmap"]]) / 2} for a, b in zip(first, second, strict=True)
    ]

    def alignment(attentions):
        heads = attentions[-1].split(1, dim=1)
        return (cross_entropy_with_gaze(heads[0], first, 1) + cross_entropy_with_gaze(heads[1], second, 1)) / 2

    trainer = make_trainer(tiny_model(), rows, tmp_path, alpha=0.3)
    assert_same(step(trainer, rows), equation_1(tiny_model(attention="eager"), rows, 0.3, alignment))


@pytest.mark.parametrize("size", [(64, 128), (48, 80)])
def test_swin_windows_are_put_back_on_the_grid(size):
    """Mixing the values by the whole matrix must give what the layer's own windows gave."""
    model = tiny_model("swin").eval()
    layer, seen, pixels = OGAViT(model).backbone.layers[-1], {}, torch.randn(2, 3, *size)
    layer.register_forward_pre_hook(lambda _, args: seen.update(before=args[0]))
    layer.layernorm_after.register_forward_pre_hook(lambda _, args: seen.update(after=args[0]))
    with torch.no_grad():
        model(pixels)
        (weights,), attention = OGAViT(model)(pixels).attentions, layer.attention
        values = attention.v_proj(layer.layernorm_before(seen["before"])).unflatten(-1, (2, -1)).transpose(1, 2)
        padding = (1 - weights.sum(-1, keepdim=True)) * attention.v_proj.bias.view(2, 1, -1)
        mixed = attention.o_proj((weights @ values + padding).transpose(1, 2).flatten(2))
    assert layer.shift_size > 0
    assert_same(seen["before"] + mixed, seen["after"])


@pytest.mark.parametrize("kind", BACKBONES)
def test_evaluation_is_exact_over_uneven_batches(kind, tmp_path):
    trainer = make_trainer(tiny_model(kind), ROWS, tmp_path, ROWS, alpha=0.3, per_device_eval_batch_size=4)
    found, eager = trainer.evaluate(), tiny_model(kind, attention="eager")
    assert found["eval_loss"] == pytest.approx(equation_1(eager, ROWS, 0.3)[0].item(), abs=1e-5)
    with_gaze = [row for row in ROWS if row["heatmap"].any()]
    last = eager(torch.stack([row["pixel_values"] for row in with_gaze]), output_attentions=True).attentions[-1]
    maps = last.detach().mean((1, 2))[:, PREFIX[kind] :]
    each = [stats.pearsonr(one, row["heatmap"].flatten())[0] for one, row in zip(maps, with_gaze, strict=True)]
    assert found["eval_gaze_cc"] == pytest.approx(np.mean(each), abs=1e-4)


def test_alpha_without_any_gaze_is_refused(tmp_path):
    rows = tiny_rows(4, without_gaze=range(4))
    with pytest.raises(GazeError, match="no training image has gaze"):
        make_trainer(tiny_model(), rows, tmp_path).train()


def test_a_heatmap_on_another_grid_is_refused(tmp_path):
    rows = [row | {"heatmap": torch.ones(2, 8) / 16} for row in ROWS]
    with pytest.raises(GazeError, match=r"grid is \(4, 4\)"):
        make_trainer(tiny_model(), rows, tmp_path).train()


def test_an_unsupported_model_is_refused_by_name(tmp_path):
    model = AutoModelForImageClassification.from_config(ResNetConfig(hidden_sizes=[8], depths=[1], embedding_size=8))
    with pytest.raises(GazeError, match="'resnet'"):
        make_trainer(model, ROWS, tmp_path)
