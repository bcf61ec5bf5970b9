"""Finished fits as plain files, one a fit, so that a killed study resumes and processes can share the work."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from gaze_core.errors import GazeError
from gaze_core.files import replacing
from gaze_vit.studies.protocol import Outcome, Scored

FORMAT = 1


def digest_of(value: Any) -> str:
    """The SHA-256 of JSON data, which may hold arrays, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


class Store:
    """A folder of `KEY.json`, where the key is a digest of everything that decides the fit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, key: str) -> Outcome | None:
        """The stored outcome. A file that a power cut left unreadable counts as absent."""
        path = self.folder / f"{key}.json"
        try:
            record = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if record["format"] > FORMAT:
            raise GazeError(f"{path} was written by a later gaze-vit. Upgrade, or give another --output_dir.")
        validation, test = (
            Scored(np.array(record[part]["at"], dtype=int), np.array(record[part]["probabilities"]))
            for part in ("validation", "test")
        )
        return Outcome(validation, test, record["facts"], record["error"])

    def write(self, key: str, note: Mapping[str, Any], outcome: Outcome) -> None:
        record = {"format": FORMAT, **note, **asdict(outcome)}
        with replacing(self.folder / f"{key}.json") as partial:
            partial.write_text(json.dumps(record, default=_plain), encoding="utf-8")

    def lock(self, key: str, wait: bool) -> FileLock:
        """Held while a process makes the fit. The system releases it when that process dies."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / key, timeout=-1 if wait else 0)
