"""Under `accelerate launch` or `torchrun`, each process makes whole fits alone. They meet only in the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# What makes accelerate join a process group, whether torchrun or MPI set it.
_OF_THE_GROUP = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
# The launcher's own settings, such as its precision, would change a fit without changing its key in the store.
_OF_THE_LAUNCHER, _OF_THE_DEVICE = "ACCELERATE_", ("ACCELERATE_USE_CPU", "ACCELERATE_TORCH_DEVICE")


def take_own_gpu() -> None:
    """Hide the other processes' GPUs, since a lone Trainer takes the first. Spare processes share one.

    CUDA reads this once, on first use, and counting the GPUs is no use of it.
    """
    if "LOCAL_RANK" in os.environ and (count := torch.cuda.device_count()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
        os.environ["CUDA_VISIBLE_DEVICES"] = visible[int(os.environ["LOCAL_RANK"]) % len(visible)]


@contextmanager
def alone() -> Iterator[tuple[bool, int]]:
    """Hide the launcher inside the block. Yields whether this is the first process, and how many there are."""
    from gaze_core.training.scoped import environment  # It loads transformers, which `take_own_gpu` must precede.

    with environment():
        take_own_gpu()
        settings = [name for name in os.environ if name.startswith(_OF_THE_LAUNCHER) and name not in _OF_THE_DEVICE]
        hidden = {name: os.environ.pop(name) for name in (*_OF_THE_GROUP, *settings) if name in os.environ}
        yield hidden.get("RANK", "0") == "0", int(hidden.get("WORLD_SIZE", "1"))
