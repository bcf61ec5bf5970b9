"""Changes to the process that last for one block, so that a notebook is left as it was found."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils import logging

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_GLIBC_THRESHOLD = 32 << 20  # Where glibc's own threshold settles once it has freed large blocks.
_blocks_reusing_memory = 0


@contextmanager
def quiet() -> Iterator[None]:
    """No warnings from transformers, and no progress bars for reading or writing weights. Downloads keep theirs."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


@contextmanager
def attribute(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set those variables. Afterwards undo that, and whatever else the block did to the environment."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed tensors' memory for the next step, and hand it back to the system afterwards.

    glibc returns each large tensor at once, and the next step then pays a page fault for every 4 kB.
    """
    global _blocks_reusing_memory
    libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    _blocks_reusing_memory += 1
    if libc:
        libc.mallopt(_M_MMAP_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        _blocks_reusing_memory -= 1
        if libc and not _blocks_reusing_memory:
            libc.mallopt(_M_MMAP_THRESHOLD, _GLIBC_THRESHOLD)
            libc.mallopt(_M_TRIM_THRESHOLD, 2 * _GLIBC_THRESHOLD)
            libc.malloc_trim(0)
