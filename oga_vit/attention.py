"""Attention weights of a stock model's top layers, while all its layers keep their fast fused attention."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oga_vit.backbones import Backbone


@contextmanager
def replaced_forward(module: nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    """Inside the block, calling `module` runs `forward`."""
    before = vars(module).get("forward")
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        del vars(module)["forward"]
        if before is not None:
            vars(module)["forward"] = before


@contextmanager
def eager_attention(model: Any) -> Iterator[None]:
    """Inside the block, a stock model computes its attention weights in full."""
    before = model.config._attn_implementation
    model.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.set_attn_implementation(before)


class AttentionTap:
    """Keeps what one layer's attention weights are computed from. It records while `attached`."""

    def __init__(self, backbone: Backbone, layer: Any) -> None:
        self._backbone, self._layer, self._attention = backbone, layer, layer.attention
        self._seen: dict[str, Any] = {}

    @contextmanager
    def attached(self) -> Iterator[None]:
        def keep_mask(_: nn.Module, args: tuple, kwargs: dict) -> None:
            self._seen["mask"] = args[1] if len(args) > 1 else kwargs.get("attention_mask")

        with ExitStack() as hooks:
            hooks.enter_context(self._attention.register_forward_pre_hook(keep_mask, with_kwargs=True))
            for name in ("q_proj", "k_proj"):
                hooks.enter_context(getattr(self._attention, name).register_forward_hook(partial(self._keep, name)))
            yield

    def weights(self, grid: tuple[int, int], all_queries: bool = True) -> Tensor:
        """(batch, heads, queries, tokens) of the last forward pass, before dropout and with gradients."""
        queries, keys = (_heads(self._seen.pop(name), self._attention) for name in ("q_proj", "k_proj"))
        rows = slice(None if all_queries else 1)
        queries = queries[:, :, rows]
        precise = torch.promote_types(queries.dtype, torch.float32)
        scores = (queries.to(precise) * self._attention.scaling) @ keys.to(precise).mT
        mask = self._seen.pop("mask", None)
        if self._backbone.is_windowed:
            return self._across_windows(scores + self._attention.relative_position_bias(), mask, grid)
        return (scores if mask is None else scores + mask[..., rows, :]).softmax(-1)

    def _keep(self, name: str, _: nn.Module, __: tuple, output: Tensor) -> None:
        self._seen[name] = output

    def _across_windows(self, scores: Tensor, mask: Tensor | None, grid: tuple[int, int]) -> Tensor:
        """Swin's weights inside each shifted window, as one matrix over the whole grid."""
        side, shift, patches = self._layer.window_size, int(self._layer.shift_size), grid[0] * grid[1]
        numbers = torch.arange(patches, device=scores.device).view(grid)
        numbers = F.pad(numbers, (0, -grid[1] % side, 0, -grid[0] % side), value=patches).roll((-shift, -shift), (0, 1))
        windows = numbers.unfold(0, side, side).unfold(1, side, side).reshape(-1, side * side)
        scores = scores.unflatten(0, (-1, len(windows)))
        weights = (scores if mask is None else scores + mask[:, None]).softmax(-1).transpose(1, 2)
        whole = weights.new_zeros(*weights.shape[:2], patches + 1, patches + 1)
        whole[:, :, windows[:, :, None], windows[:, None, :]] = weights
        return whole[:, :, :patches, :patches]


@contextmanager
def class_token_only(backbone: Backbone, all_queries: bool = False) -> Iterator[None]:
    """Where the head reads the class token alone, the last layer computes no other token's output."""
    layer = backbone.layers[-1]
    with ExitStack() as stack:
        if backbone.reads_only_class_token:
            stack.enter_context(replaced_forward(layer, partial(_class_token_output, layer, all_queries)))
        yield


def _class_token_output(layer: Any, all_queries: bool, tokens: Tensor, *_: Any, **__: Any) -> Tensor:
    attention, normed = layer.attention, layer.layernorm_before(tokens)
    query = _heads(attention.q_proj(normed if all_queries else normed[:, :1]), attention)[:, :, :1]
    keys, values = _heads(attention.k_proj(normed), attention), _heads(attention.v_proj(normed), attention)
    weights = ((query * attention.scaling) @ keys.mT).softmax(-1)
    mixed = F.dropout(weights, attention.attention_dropout, attention.training).to(values.dtype) @ values
    token = tokens[:, :1] + layer.dropout(attention.o_proj(mixed.transpose(1, 2).flatten(2)))
    return token + layer.dropout(layer.mlp(layer.layernorm_after(token)))


def _heads(projected: Tensor, attention: Any) -> Tensor:
    return projected.unflatten(-1, (-1, attention.head_dim)).transpose(1, 2)
