"""Working through many images: on all cores, and with a bar once it takes a while."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from tqdm.auto import tqdm

from gaze_core.errors import GazeError

_MAX_THREADS = 16
Item = TypeVar("Item")
Result = TypeVar("Result")


def progress(items: Collection[Item], title: str) -> Iterable[Item]:
    return tqdm(items, title, unit="image", delay=2, leave=False)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """The items, `size` at a time. None is taken before its batch is asked for."""
    waiting = iter(items)
    while batch := list(islice(waiting, size)):
        yield batch


def on_all_cores(work: Callable[[Item], Result], items: Collection[Item], title: str) -> Iterator[Result]:
    """Each item's result, in order. Only a few wait in memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, _MAX_THREADS)
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in progress(items, title):
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def attempt(work: Callable[..., Result], *arguments: object) -> Result | GazeError:
    """The result, or the mistake that stood in its way."""
    try:
        return work(*arguments)
    except GazeError as error:
        return GazeError(str(error))  # The original's traceback would keep the decoded pixels alive.
