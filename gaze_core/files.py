"""Writing files so that a crash leaves no half of one, locks, digests and the private cache folder."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from gaze_core.errors import GazeError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None)  # NumPy reports a short write without a number.


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path beside `path`. The file or folder there takes its place only if the block finishes.

    A `private` file names patients or shows their images, so it is closed to accounts outside the owner's group.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        if private:
            partial.touch(mode=0o660)
        yield partial
        if path.exists():
            partial.chmod(path.stat().st_mode & ~(0o007 * private))
        partial.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise no_room(path, error) from error
        raise
    finally:
        shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes, private: bool = False) -> None:
    """Replace `path` whole or not at all. Text is written as UTF-8."""
    with replacing(path, private) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def no_room(path: Path, error: Exception) -> OSError:
    return OSError(f"{path} could not be written ({error}). Is the disk full? Free some space.")


def require_readable(paths: Iterable[Path]) -> None:
    """For libraries that report a file which this account may not read as a missing or a damaged one."""
    for path in paths:
        if path.exists() and not os.access(path, os.R_OK):
            raise GazeError(f"{path} is closed to your account. Ask its owner for access, or for a copy.")


def read_mapping(path: Path) -> dict[str, Any]:
    """The mapping in a JSON or YAML file, empty if there is no such file."""
    if not path.is_file():
        return {}
    try:
        mapping = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_bytes())
    except (ValueError, yaml.YAMLError) as error:
        raise GazeError(f"{path} is damaged ({error}). Copy it again, or train again.") from error
    if not isinstance(mapping, dict | None):
        raise GazeError(f"{path} does not hold names with their values. Copy it again, or train again.")
    return mapping or {}


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock file against other processes of any account. The system frees it if this process dies.

    Without `wait`, one that is held raises `filelock.Timeout`.
    """
    with FileLock(path, timeout=-1 if wait else 0, mode=0o666):
        try:
            yield
        finally:
            with suppress(OSError):  # It may be a colleague's, and Windows removes it on release.
                path.unlink()


def cache_folder(name: str) -> Path:
    """A subfolder of the cache. It holds patients' data, so only its owner can enter."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("GAZE_VIT_CACHE") or home / "gaze-vit") / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(value: object) -> str:
    """The SHA-256 of JSON data, which may hold arrays and paths, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=as_json).encode()).hexdigest()


def as_json(value: Any) -> Any:
    """The `default` of `json.dumps`: NumPy's values as Python's, and anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
