"""A command's output folder: whether it may be written, who is at work there, and which of its files are ours."""

import itertools
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from gaze_core.errors import GazeError
from gaze_core.files import file_digest, locked, read_mapping, write_file

_HEAD_BYTES = 2048


class OutputFolder:
    """`flag` names the folder in messages. Hidden files, such as locks and a file manager's notes, do not count."""

    def __init__(self, path: str | Path, flag: str = "--output_dir") -> None:
        self.path = Path(path).expanduser()
        self._name = f"{flag} {self.path}".strip()

    @property
    def is_empty(self) -> bool:
        return not any(self.path.glob("[!.]*"))

    def require_writable(self) -> None:
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise GazeError(f"{self._name} cannot be written: {nearest} is a file or read-only. Name another folder.")

    def require_empty(self, unless: bool = False, cure: str = "") -> None:
        """Refuse a folder that holds anything, `unless` that is the work to go on with. `cure` names another way."""
        self.require_writable()
        if not (unless or self.is_empty):
            raise GazeError(f"{self._name} is not empty. Name a new or empty folder{cure and f', or {cure}'}.")

    def own_files(self, command: str, signatures: Mapping[str, str]) -> list[Path]:
        """What an earlier run of `command` left here. Any other file under one of its names is refused.

        `signatures` maps each glob of names to a regular expression that finds itself in the start of such a file.
        Where the command has signed for its files, an edited one is no longer its own.
        """
        self.require_writable()
        digests = read_mapping(self._receipt(command))
        found = [(path, signature) for glob, signature in signatures.items() for path in self.path.glob(glob)]
        for path, signature in found:
            name = path.relative_to(self.path).as_posix()
            with path.open("rb") as file:
                is_own = re.search(signature.encode(), file.read(_HEAD_BYTES)) is not None
            if not (digests.get(name) == file_digest(path) if digests else is_own):
                raise GazeError(
                    f"{self._name} holds a {name} that {command} did not write. Move it, or name another folder."
                )
        return [path for path, _ in found]

    @contextmanager
    def rewriting(self, command: str, signatures: Mapping[str, str]) -> Iterator[None]:
        """Hold the folder, remove the `own_files` in the order given, and sign for those that the block writes."""
        with self.held():
            for path in self.own_files(command, signatures):
                path.unlink()
            self._receipt(command).unlink(missing_ok=True)
            try:
                yield
            finally:
                self.sign(command, [path for glob in signatures for path in self.path.glob(glob)])

    def sign(self, command: str, paths: Iterable[Path]) -> None:
        """Note that `command` wrote those files as they are now."""
        if digests := {path.relative_to(self.path).as_posix(): file_digest(path) for path in paths if path.exists()}:
            with suppress(OSError):
                write_file(self._receipt(command), json.dumps(digests))

    def edited(self, command: str) -> list[str]:
        """The files that have changed since `command` signed for them."""
        signed = read_mapping(self._receipt(command)).items()
        return [
            name for name, digest in signed if (self.path / name).is_file() and file_digest(self.path / name) != digest
        ]

    def _receipt(self, command: str) -> Path:
        return self.path / f".gaze-vit-{command}.json"

    def set_aside(self, names: Iterable[str]) -> Path | None:
        """Move those files to earlier/1, or the next free number, and return that folder if there were any."""
        if not (found := [self.path / name for name in names if (self.path / name).exists()]):
            return None
        target = next(path for n in itertools.count(1) if not (path := self.path / "earlier" / str(n)).exists())
        target.mkdir(parents=True)
        for path in found:
            path.rename(target / path.name)
        return target

    @contextmanager
    def held(self, job: str = "") -> Iterator[None]:
        """Create the folder, and keep every other process out of it but those that hold it for the same `job`.

        A folder that was created for nothing is removed again.
        """
        self.require_writable()
        created = [path for path in (self.path, *self.path.parents) if not path.exists()]
        mine = f".gaze-vit.{job or uuid.uuid4().hex}."
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with ExitStack() as locks:
                with locked(self.path / ".gaze-vit.lock"):
                    others = [lock for lock in self.path.glob(".gaze-vit.*.lock") if not lock.name.startswith(mine)]
                    if any(map(_is_held, others)):
                        raise GazeError(f"{self._name} is in use by another command. Wait, or name another.")
                    locks.enter_context(locked(self.path / f"{mine}{uuid.uuid4().hex}.lock"))
                yield
        finally:
            with suppress(OSError):
                for path in created:
                    path.rmdir()


def _is_held(lock: Path) -> bool:
    try:
        with locked(lock, wait=False):
            return False
    except Timeout:
        return True
