"""Mistakes that the user can correct."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

SHOWN_PER_KIND = 20


class GazeError(ValueError):
    """A mistake in the input. Its message names the place and the cure, so commands print it with no traceback."""

    def __str__(self) -> str:
        return super().__str__().encode(errors="backslashreplace").decode()  # A file's name may not be UTF-8.


class NoLabels(GazeError):
    """A folder's images have no labels that can be told."""


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch reports that as a `RuntimeError`, on any device."""
    said = isinstance(error, RuntimeError) and re.search("out of memory|allocate memory|not enough memory", str(error))
    return bool(said) or isinstance(error, MemoryError)


def require_one_of(allowed: Collection[object], **flags: object) -> None:
    """Refuse a flag with any other value."""
    for flag, value in flags.items():
        if value not in allowed:
            raise GazeError(f"--{flag} is '{value}'. Give one of {', '.join(str(one) for one in allowed if one)}.")


class Problems:
    """Collects mistakes, so that one run reports them all."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._counts: Counter[str] = Counter()
        self.notes: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, message: str, kind: str = "") -> None:
        """Note one mistake. Past `SHOWN_PER_KIND` of one `kind` (a plural phrase), the rest are only counted."""
        self._counts[kind] += 1
        if not kind or self._counts[kind] <= SHOWN_PER_KIND:
            self._lines.append(message)

    def note(self, message: str) -> None:
        """Say what was taken for granted. It is no mistake."""
        self.notes.append(message)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note a `GazeError` that ends the block, and carry on after it."""
        try:
            yield
        except GazeError as error:
            self.add(str(error))

    def is_full(self, kind: str) -> bool:
        """Whether another mistake of this kind would go unprinted, so that a costly message can be skipped."""
        return self._counts[kind] >= SHOWN_PER_KIND

    def lines(self) -> list[str]:
        """A line for each mistake, then the counts of those past `SHOWN_PER_KIND`."""
        rest = [
            f"and {n - SHOWN_PER_KIND} more {kind}" for kind, n in self._counts.items() if kind and n > SHOWN_PER_KIND
        ]
        return [*self._lines, *rest]

    def raise_if_any(self, where: object) -> None:
        """Raise one `GazeError` that lists everything noted about `where`."""
        if not self:
            return
        total = self._counts.total()
        heading = f"{where} has {total} problem{'s' if total > 1 else ''}:"
        raise GazeError("\n  ".join([heading, *self.lines()]))
