"""What the speed benchmarks share: a fresh process for each contender, and a clock on Trainer's steps."""

import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, with an empty cache in it."""
    with TemporaryDirectory() as folder:
        os.environ.update(GAZE_VIT_CACHE=str(Path(folder, "cache")), TRANSFORMERS_VERBOSITY="error")
        yield Path(folder)


def isolated(work: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """`work`'s result in a fresh process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *args, **kwargs).result()


def random_vit(folder: Path, shape: dict[str, int] | None = None) -> None:
    """Save a ViT-B/16, or one of another `shape`, with random weights."""
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessorPil

    ViTForImageClassification(ViTConfig(**shape or {})).save_pretrained(folder)
    ViTImageProcessorPil().save_pretrained(folder)


def step_clock() -> Any:
    """A Trainer callback. Its `median()` is the seconds a step, without the first."""
    import torch
    from transformers import TrainerCallback

    class Clock(TrainerCallback):
        def __init__(self) -> None:
            self.ends: list[float] = []

        def on_step_end(self, *args: Any, **kwargs: Any) -> None:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            self.ends.append(time.perf_counter())

        def median(self) -> float:
            return float(np.median(np.diff(self.ends)))

    return Clock()


def _with_peak(work: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    with redirect_stdout(sys.stderr):
        result = work(*args, **kwargs)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
