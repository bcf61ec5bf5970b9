"""Writing files so that a crash leaves no half of one, and the private cache folder."""

import errno
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None)  # NumPy reports a short write without a number.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place only if the block finishes."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise OSError(f"{path} could not be written ({error}). Is the disk full? Free some space.") from error
        raise
    finally:
        partial.unlink(missing_ok=True)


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
