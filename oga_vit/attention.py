"""Self-attention on a stock layer's projections. Its weights are computed only where they are asked for."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

ALL_TOKENS, CLASS_TOKEN = slice(None), slice(1)
_FEW_TOKENS = 305  # Up to here, a CPU's fused bf16 attention saves little memory, and its backward pass is slower.


def self_attention(
    module: Any, tokens: Tensor, bias: Tensor | None, aligned: slice | None, needed: slice
) -> tuple[Tensor, Tensor | None]:
    """The output of the `needed` tokens, and the (batch, heads, queries, tokens) weights of the `aligned` ones."""
    queries = split_heads(module.q_proj(tokens if aligned == ALL_TOKENS else tokens[:, needed]), module)
    keys, values = split_heads(module.k_proj(tokens), module), split_heads(module.v_proj(tokens), module)
    dropout = module.attention_dropout * module.training
    if keys.is_cpu and keys.dtype == torch.bfloat16 and keys.requires_grad and keys.shape[2] <= _FEW_TOKENS:
        scores = queries[:, :, needed] @ keys.mT * module.scaling
        weights = (scores if bias is None else scores + bias).softmax(-1, dtype=torch.float32)
        mixed = F.dropout(weights.to(values.dtype), dropout) @ values
    else:
        mixed = F.scaled_dot_product_attention(queries[:, :, needed], keys, values, bias, dropout, scale=module.scaling)
    output = module.o_proj(mixed.transpose(1, 2).flatten(2))
    if aligned is None:
        return output, None
    rows = None if bias is None else bias[..., aligned, :]
    return output, attention_weights(queries[:, :, aligned], keys, module.scaling, rows)


def attention_weights(queries: Tensor, keys: Tensor, scaling: float, bias: Tensor | None) -> Tensor:
    """softmax(Q Kᵀ / √d), before dropout. It is never in half precision, since L_AA takes its logarithm."""
    precise = torch.promote_types(queries.dtype, torch.float32)
    with torch.autocast(queries.device.type, enabled=False):
        scores = (queries.to(precise) * scaling) @ keys.to(precise).mT
        return (scores if bias is None else scores + bias).softmax(-1)


def split_heads(projected: Tensor, module: Any) -> Tensor:
    """(..., tokens, width) -> (..., heads, tokens, width of a head)."""
    return projected.unflatten(-1, (-1, module.head_dim)).transpose(-3, -2)
