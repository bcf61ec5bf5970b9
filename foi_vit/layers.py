"""The transformer layer. This file is saved with each model."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_layers import GradientCheckpointingLayer

from .configuration_foi_vit import FOIViTConfig


class Dropout(nn.Dropout):
    """On a CPU, one 64-bit draw decides four elements, since torch's generator is serial there.

    The probability is then rounded to a multiple of 1/65,536.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and input.is_cpu):
            return super().forward(input)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        words = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        return input * (draws >= dropped - 2**15).to(input.dtype).mul_(2**16 / (2**16 - dropped))


class Attention(nn.Module):
    """Multi-head self-attention with no bias on queries, keys or values, and no dropout on the weights."""

    def __init__(self, config: FOIViTConfig) -> None:
        super().__init__()
        self.heads, self.head_dim = config.num_attention_heads, config.head_dim
        self.qkv_proj = nn.Linear(config.hidden_size, 3 * self.heads * self.head_dim, bias=False)
        self.o_proj = nn.Linear(self.heads * self.head_dim, config.hidden_size)

    def forward(self, tokens: Tensor, class_only: bool, output_attentions: bool) -> tuple[Tensor, Tensor | None]:
        if class_only:
            return self.o_proj(self._attend_from_class_token(tokens)), None
        projected = self.qkv_proj(tokens).unflatten(-1, (3, self.heads, self.head_dim))
        queries, keys, values = (part.transpose(1, 2) for part in projected.unbind(2))
        if output_attentions:
            weights = (queries @ keys.mT * self.head_dim**-0.5).softmax(-1)
            mixed = weights @ values
        else:
            weights, mixed = None, F.scaled_dot_product_attention(queries, keys, values)
        return self.o_proj(mixed.transpose(1, 2).flatten(2)), weights

    def _attend_from_class_token(self, tokens: Tensor) -> Tensor:
        """The first row of attention, with no token projected: q·(Kx) = (Kᵀq)·x, and Σ a·Vx = V Σ a·x."""
        to_query, to_key, to_value = self.qkv_proj.weight.view(3, self.heads, self.head_dim, -1).unbind()
        queries = torch.einsum("bw,hdw->bhd", tokens[:, 0], to_query) * self.head_dim**-0.5
        weights = (torch.einsum("bhd,hdw->bhw", queries, to_key) @ tokens.mT).softmax(-1)
        return torch.einsum("bhw,hdw->bhd", weights @ tokens, to_value).flatten(1)[:, None]


class Layer(GradientCheckpointingLayer):
    """A pre-norm transformer layer. With `class_only` it returns the class token alone."""

    def __init__(self, config: FOIViTConfig) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(config.hidden_size)
        self.attention = Attention(config)
        self.mlp_norm = nn.LayerNorm(config.hidden_size)
        self.fc1 = nn.Linear(config.hidden_size, config.intermediate_size)
        self.fc2 = nn.Linear(config.intermediate_size, config.hidden_size)
        self.dropout = Dropout(config.hidden_dropout_prob)

    def forward(self, tokens: Tensor, class_only: bool, output_attentions: bool) -> tuple[Tensor, Tensor | None]:
        attended, weights = self.attention(self.attention_norm(tokens), class_only, output_attentions)
        tokens = (tokens[:, :1] if class_only else tokens) + self.dropout(attended)
        hidden = self.dropout(F.gelu(self.fc1(self.mlp_norm(tokens))))
        return tokens + self.dropout(self.fc2(hidden)), weights
