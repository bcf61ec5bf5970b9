"""A model's maps: a share for each patch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel

from gaze_vit.explanation.layout import Layout
from oga_vit.loss import marginalize_attention
from oga_vit.modeling_oga_vit import OGAViT

INTEGRATION_STEPS = 8
Maps = dict[str, Tensor]


def rollout(attentions: Sequence[Tensor], readout: Tensor) -> Tensor:
    """Abnar and Zuidema (2020): readout · Π (A + I) / 2, for each layer's (batch, heads, tokens, tokens) attention.

    Carrying one row down from the top costs tokens² a layer, where the product of the matrices costs tokens³.
    """
    row = readout.expand(len(attentions[0]), 1, -1)
    for attention in reversed(attentions):
        row = (row + row @ attention.mean(1, dtype=row.dtype)) / 2
    return row[:, 0]


def relevance(layers: Iterable[Tensor], readout: Tensor) -> Tensor:
    """Chefer, Gur and Wolf (2021): readout · (Π (Ā + I) − I), for each layer's (batch, tokens, tokens) Ā, top first."""
    gained = torch.zeros_like(readout)[None, None]
    for weighted in layers:
        gained = gained + (readout + gained) @ weighted
    return gained[:, 0]


def log_odds(logits: Tensor, classes: Tensor) -> Tensor:
    """What the gradients explain, summed over a batch. One logit would also count what raises every class alike."""
    logits, index = logits.float(), classes[:, None]
    return logits.gather(1, index).sum() - logits.scatter(1, index, -torch.inf).logsumexp(1).sum()


def patch_maps(model: PreTrainedModel, layout: Layout, pixel_values: Tensor) -> tuple[Tensor, Maps]:
    """The (batch, classes) probabilities, and each of `layout.maps` as (batch, patches).

    A map sums to 1, or is all 0 where nothing speaks for the predicted class. A stock model gives its
    attention only if it was loaded with `attn_implementation="eager"`.
    """
    compute = _convolved if "grad_cam" in layout.maps else _attended if "rollout" in layout.maps else _pooled
    with _frozen(model), torch.enable_grad():
        logits, maps = compute(model, layout, pixel_values)
    shares = {name: F.normalize(maps[name][:, -layout.patches :], p=1, eps=1e-30).cpu() for name in layout.maps}
    return logits.detach().cpu().double().softmax(-1), shares


def _attended(model: PreTrainedModel, layout: Layout, pixel_values: Tensor) -> tuple[Tensor, Maps]:
    """Every map of a model with a class token, from one forward and one backward pass."""
    with ExitStack() as stack:
        stack.enter_context(_graph_from(model.base_model.get_submodule("embeddings")))
        for module in model.modules():
            if isinstance(module, nn.LayerNorm):
                stack.enter_context(module.register_forward_hook(_with_constant_scale))
        output = model(pixel_values=pixel_values, output_attentions=True)
    gradients = torch.autograd.grad(log_odds(output.logits, output.logits.argmax(1)), output.attentions)
    attentions = [attention.detach() for attention in output.attentions]
    last = attentions[-1]
    readout, prefix = layout.readout(last.shape[-1]).to(last.device), last.shape[-1] - layout.patches
    with torch.autocast(last.device.type, enabled=False):
        effects = [gradient.mul_(attention) for gradient, attention in zip(gradients, attentions, strict=True)][::-1]
        return output.logits, {
            "relevance": relevance((effect.relu().mean(1, dtype=torch.float32) for effect in effects), readout),
            "rollout": rollout(attentions, readout),
            "class_token": marginalize_attention(last[:, :, :1], prefix),
            "marginal": marginalize_attention(last, prefix),
        }


def _with_constant_scale(norm: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """A LayerNorm's output, with no gradient through its divisor (Ali et al., 2022).

    More of a cue that already fills a token changes nothing once it is normalised, so its true gradient is about 0.
    """
    centred = inputs[0].float() - inputs[0].float().mean(-1, keepdim=True)
    scale = (centred.detach().square().mean(-1, keepdim=True) + norm.eps).rsqrt()
    return torch.addcmul(norm.bias, centred * scale, norm.weight).to(output.dtype)


def _pooled(model: PreTrainedModel, layout: Layout, pixel_values: Tensor) -> tuple[Tensor, Maps]:
    """Integrated gradients (Sundararajan, Taly and Yan, 2017) from the median colour, and the marginal map.

    Where the classifier averages the patches, one can speak without being attended to, so attention misses it.
    """
    network = OGAViT(model)
    logits, (attention,) = network(pixel_values).to_tuple()
    marginal = marginalize_attention(attention, network.backbone.prefix_tokens)
    blank = pixel_values.flatten(2).median(-1).values[..., None, None]
    total = torch.zeros_like(pixel_values)
    for step in range(INTEGRATION_STEPS):
        faded = torch.lerp(blank, pixel_values, (step + 0.5) / INTEGRATION_STEPS).requires_grad_()
        total += torch.autograd.grad(log_odds(network(faded, None).logits, logits.argmax(1)), faded)[0]
    cells = F.adaptive_avg_pool2d((total * (pixel_values - blank)).sum(1), layout.grid)
    return logits, {"integrated_gradients": cells.flatten(1).relu(), "marginal": marginal}


def _convolved(model: PreTrainedModel, layout: Layout, pixel_values: Tensor) -> tuple[Tensor, Maps]:
    """Grad-CAM (Selvaraju et al., 2017)."""
    with _graph_from([*model.base_model.get_submodule("encoder.stages").children()][-1]) as outputs:
        logits = model(pixel_values=pixel_values).logits
    (gradient,) = torch.autograd.grad(log_odds(logits, logits.argmax(1)), outputs)
    weighted = outputs[0].detach().float() * gradient.float().mean((2, 3), keepdim=True)
    return logits, {"grad_cam": weighted.sum(1).flatten(1).relu()}


@contextmanager
def _graph_from(module: nn.Module) -> Iterator[list[Tensor]]:
    """Record gradients from this module's output onwards. The list receives that output."""
    outputs: list[Tensor] = []
    with module.register_forward_hook(lambda _module, _inputs, output: outputs.append(output.requires_grad_())):
        yield outputs


@contextmanager
def _frozen(model: nn.Module) -> Iterator[None]:
    """The weights' gradients would be half of the backward pass."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    model.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in trained:
            parameter.requires_grad_(True)
