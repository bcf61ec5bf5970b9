"""Faster float32 linear layers on an x86 CPU, with the same mathematics."""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
_SMALL_WEIGHT = 128 * 128


def fast_linear(model: nn.Module) -> AbstractContextManager:
    """Inside the block, large linear layers run through oneDNN.

    PyTorch gives these products to MKL, which leaves half of an AMD processor's vector width unused. Activation
    checkpointing repeats layers outside the block, so such a model is left alone.
    """
    pays = _HAS_ONEDNN and any(one.ndim == 2 and _is_suited(one) for one in model.parameters())
    return _ThroughOneDNN() if pays and not getattr(model, "is_activation_checkpointing", False) else nullcontext()


def _is_suited(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= _SMALL_WEIGHT


class _ThroughOneDNN(TorchFunctionMode):
    def __torch_function__(self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if function is F.linear and len(args) == 3 and not torch.is_autocast_enabled("cpu"):
            inputs, weight, bias = args
            if _is_suited(weight) and inputs.dtype == torch.float32 and inputs.numel():
                return _Linear.apply(inputs.reshape(-1, inputs.shape[-1]), weight, bias).view(*inputs.shape[:-1], -1)
        return function(*args, **kwargs or {})


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ weight.T + bias."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows if ctx.needs_input_grad[1] else None, weight)
        return _product(rows, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        for_rows, for_weight, for_bias = ctx.needs_input_grad
        return (
            _product(gradient, weight.T) if for_rows else None,
            _product(gradient.T, rows.T) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )
