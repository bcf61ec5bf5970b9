import math

import numpy as np
import pytest
import torch
from torch import nn

from foi_vit import FOIViTConfig, FOIViTForImageClassification, image_processor, to_report_grid
from foi_vit.layers import Dropout

SCANPATH = [[0, 0], [3, 5], [1, 2], [3, 5], [2, 0]]
TINY = {
    "image_size": (16, 24),
    "patch_size": 4,
    "hidden_size": 16,
    "num_attention_heads": 2,
    "head_dim": 8,
    "intermediate_size": 24,
}
STILL = {"hidden_dropout_prob": 0, "embedding_dropout_prob": 0}
both_models = pytest.mark.parametrize("scanpath", [SCANPATH, None], ids=["foi", "control"])


def tiny(scanpath=SCANPATH, **settings):
    torch.manual_seed(0)
    return FOIViTForImageClassification(FOIViTConfig(scanpath=scanpath, **TINY | settings)).eval()


def images(count=3):
    return torch.randn(count, 3, 16, 24, generator=torch.Generator().manual_seed(1))


def naive_logits(model, batch):
    """Loops for the patches and positions, and torch's own encoder layer for the rest."""
    embed = model.embeddings
    cells = model.config.scanpath or [(row, column) for row in range(4) for column in range(6)]
    patches = torch.stack([batch[:, :, 4 * r : 4 * r + 4, 4 * c : 4 * c + 4].flatten(1) for r, c in cells], 1)
    tokens = embed.token_norm(embed.projection(embed.patch_norm(patches)))
    tokens = torch.cat([embed.cls_token.repeat(len(batch), 1, 1), tokens], 1)
    waves = [
        [(math.cos if i % 2 else math.sin)(order / 10_000 ** (2 * (i // 2) / 16)) for i in range(16)]
        for order in range(len(cells) + 1)
    ]
    tokens = tokens + (torch.tensor(waves) if model.config.scanpath else embed.position_embeddings)
    stock = nn.TransformerEncoderLayer(16, 2, 24, dropout=0, activation="gelu", batch_first=True, norm_first=True)
    for layer in model.layers:
        parts = {"norm1": layer.attention_norm, "norm2": layer.mlp_norm, "linear1": layer.fc1, "linear2": layer.fc2}
        parts["self_attn.out_proj"] = layer.attention.o_proj
        weights = {f"{name}.{kind}": value for name, part in parts.items() for kind, value in part.named_parameters()}
        weights["self_attn.in_proj_weight"] = layer.attention.qkv_proj.weight
        tokens = torch.func.functional_call(stock, weights, tokens)
    return model.classifier(model.norm(tokens[:, 0]))


@pytest.mark.parametrize(("scanpath", "millions"), [([[0, 0]] * 70, 13.84), (None, 15.12)])
def test_the_defaults_have_the_papers_size(scanpath, millions):
    with torch.device("meta"):
        model = FOIViTForImageClassification(FOIViTConfig(scanpath=scanpath))
    assert round(model.num_parameters() / 1e6, 2) == millions
    assert model.config.grid == (25, 50)


@both_models
@pytest.mark.parametrize("output_attentions", [False, True])
@pytest.mark.parametrize("depth", [1, 3])
def test_logits_and_gradients_equal_a_plain_transformer(scanpath, output_attentions, depth):
    model, labels = tiny(scanpath, num_hidden_layers=depth), torch.tensor([0, 1, 1])
    output = model(images(), labels=labels, output_attentions=output_attentions)
    expected = naive_logits(model, images())
    torch.testing.assert_close(output.logits, expected)
    torch.testing.assert_close(
        torch.autograd.grad(output.loss, list(model.parameters())),
        torch.autograd.grad(nn.functional.cross_entropy(expected, labels), list(model.parameters())),
    )


def test_only_pixels_on_the_scanpath_change_the_output():
    model, viewed = tiny(), torch.zeros(16, 24, dtype=torch.bool)
    for row, column in SCANPATH:
        viewed[4 * row : 4 * row + 4, 4 * column : 4 * column + 4] = True
    batch = images().requires_grad_()
    logits = model(batch).logits
    assert torch.equal(model(batch.where(viewed, torch.nan)).logits, logits)
    (gradient,) = torch.autograd.grad(logits[:, 0].sum(), batch)
    assert torch.equal(gradient != 0, viewed.expand_as(gradient))


def test_the_order_of_fixations_changes_the_output():
    assert (tiny()(images()).logits - tiny(SCANPATH[::-1])(images()).logits).abs().max() > 1e-3


@both_models
@pytest.mark.parametrize("training", [False, True])
def test_raw_pixels_equal_the_processors_floats(scanpath, training):
    model = tiny(scanpath).train(training)
    raw = torch.randint(256, (8, 3, 16, 24), dtype=torch.uint8)
    floats = image_processor(model.config)(list(raw), return_tensors="pt")["pixel_values"]
    logits = []
    for batch in (raw, floats):
        untouched = batch.clone()
        torch.manual_seed(2)
        logits.append(model(batch).logits)
        assert torch.equal(batch, untouched)
    torch.testing.assert_close(*logits)


@pytest.mark.parametrize("jitter", [False, True])
@pytest.mark.parametrize("receptive_field", [False, True])
def test_each_augmentation_has_its_switch_and_is_off_at_evaluation(jitter, receptive_field):
    embeddings = tiny([[1, 2]], jitter=jitter, receptive_field=receptive_field).embeddings
    batch = images(1).expand(400, -1, -1, -1)
    cells = batch[0].unfold(1, 4, 4).unfold(2, 4, 4).permute(1, 2, 0, 3, 4).flatten(0, 1)
    assert (embeddings.patches(batch) == cells[8]).all()
    is_cell = (embeddings.train().patches(batch) == cells).flatten(2).all(2)
    assert (is_cell.any(0).sum() > 1) == jitter
    assert (not is_cell.any(1).all()) == receptive_field


def test_the_control_is_not_augmented():
    model = tiny(None, **STILL)
    assert torch.equal(model.train()(images()).logits, model.eval()(images()).logits)


def test_attentions_are_differentiable_distributions_that_map_onto_the_report():
    model = tiny()
    output = model(images(), output_attentions=True)
    assert [layer.shape for layer in output.attentions] == [(3, 2, 6, 6)] * 3
    torch.testing.assert_close(torch.stack(output.attentions).sum(-1), torch.ones(3, 3, 2, 6))
    assert all(gradient.any() for gradient in torch.autograd.grad(output.logits[:, 0].sum(), output.attentions))
    row, expected = output.attentions[-1][:, :, 0, 1:], torch.zeros(3, 2, 4, 6)
    for order, (r, c) in enumerate(SCANPATH):
        expected[:, :, r, c] += row[:, :, order]
    torch.testing.assert_close(to_report_grid(row, model.config), expected)
    assert to_report_grid(torch.arange(24), tiny(None).config)[2, 1] == 13
    with pytest.raises(ValueError, match="Leave out the class token"):
        to_report_grid(output.attentions[-1], model.config)


def test_hidden_states_hold_every_token():
    _, states = tiny()(images(), output_hidden_states=True, return_dict=False)
    assert [state.shape for state in states] == [(3, 6, 16)] * 4


def test_gradient_checkpointing_changes_nothing():
    gradients = []
    for checkpointing in (False, True):
        model = tiny().train()
        if checkpointing:
            model.activation_checkpointing_enable()
        model(images(), labels=torch.tensor([0, 1, 1])).loss.backward()
        gradients.append([parameter.grad for parameter in model.parameters()])
    torch.testing.assert_close(*gradients)


def test_half_precision_stays_close():
    expected = tiny()(images()).logits
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(tiny()(images()).logits.float(), expected, atol=0.05, rtol=0)
    torch.testing.assert_close(tiny().bfloat16()(images()).logits.float(), expected, atol=0.05, rtol=0)


@pytest.mark.parametrize("probability", [0.1, 0.5, 0.9])
def test_dropout_is_independent_and_unbiased(probability):
    torch.manual_seed(0)
    output = Dropout(probability)(torch.ones(50_001, 7))
    assert output.unique().tolist() == pytest.approx([0, 1 / (1 - probability)], rel=1e-3)
    lanes = (output.flatten()[:-3] == 0).view(-1, 4).T.float()
    assert lanes.mean(1).tolist() == pytest.approx([probability] * 4, abs=0.006)
    torch.testing.assert_close(lanes.corrcoef(), torch.eye(4), atol=0.015, rtol=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scanpath": []}, "0 patches"),
        ({"scanpath": [[25, 0]]}, "25×50 grid"),
        ({"scanpath": [[0, -1]]}, "25×50 grid"),
        ({"scanpath": [[0.5, 0.5]]}, "whole numbers"),
        ({"scanpath": [3, 4]}, "row, column"),
        ({"image_size": 224}, "multiples of patch_size"),
        ({"patch_size": 0}, "patch_size must be"),
        ({"patch_size": 1}, "larger patch_size"),
        ({"jitter_prob": 0.6}, "0 to 0.5"),
        ({"hidden_dropout_prob": 1}, "under 1"),
        ({"receptive_field_probs": [0.5, 0.1]}, "sum to 1"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        FOIViTConfig(**settings)


@pytest.mark.parametrize("kind", [np.array, torch.tensor, tuple])
def test_a_scanpath_may_be_an_array(kind):
    assert FOIViTConfig(scanpath=kind(SCANPATH)).to_dict()["scanpath"] == SCANPATH


@pytest.mark.parametrize("batch", [torch.zeros(1, 3, 24, 16), torch.zeros(3, 16, 24), torch.zeros(1, 3, 16, 24).long()])
def test_a_wrong_image_is_refused(batch):
    with pytest.raises(ValueError, match="image processor"):
        tiny()(batch)
