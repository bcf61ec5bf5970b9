"""Faster float32 steps on a CPU, with the same mathematics."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
_SMALL_WEIGHT = 128 * 128
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ weight.T + bias."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class _OneDNNLinear(torch.autograd.Function):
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


def _linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    if inputs.dtype != torch.float32 or not inputs.numel() or torch.is_autocast_enabled("cpu"):
        return nn.functional.linear(inputs, layer.weight, layer.bias)
    rows = _OneDNNLinear.apply(inputs.reshape(-1, inputs.shape[-1]), layer.weight, layer.bias)
    return rows.view(*inputs.shape[:-1], -1)


@contextmanager
def fast_linear(model: nn.Module) -> Iterator[None]:
    """Run the model's large float32 linear layers through oneDNN inside the block. Elsewhere than x86, do nothing.

    PyTorch gives these products to MKL, which leaves half of an AMD processor's vector width unused.
    """
    layers = [
        layer
        for layer in model.modules()
        if _HAS_ONEDNN
        and type(layer) is nn.Linear
        and "forward" not in vars(layer)
        and layer.weight.is_cpu
        and layer.weight.dtype == torch.float32
        and layer.weight.numel() >= _SMALL_WEIGHT
    ]
    if layers:
        _reuse_freed_memory()
    for layer in layers:
        vars(layer)["forward"] = partial(_linear, layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


@cache
def _reuse_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and the next step then pays a page fault for every 4 kB."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**31 - 1)
