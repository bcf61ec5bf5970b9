"""Finished fits as plain files, one a fit, so that a killed study resumes and processes can share the work."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock

from gaze_core.errors import GazeError
from gaze_core.files import as_json, write_file
from gaze_vit.studies.protocol import Outcome, Scored

FORMAT = 2


class Store:
    """A study's `fits/KEY.json` and `weights/KEY`, where the key is a digest of everything that decides the fit."""

    def __init__(self, study: Path) -> None:
        self.folder = study / "fits"

    def weights(self, key: str) -> Path:
        return self.folder.with_name("weights") / key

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

    def write(self, key: str, description: str, outcome: Outcome) -> None:
        record = {"format": FORMAT, "fit": description, **asdict(outcome)}
        write_file(self.folder / f"{key}.json", json.dumps(record, default=as_json), private=bool(outcome.error))

    def lock(self, key: str, wait: bool) -> FileLock:
        """Held while a process makes the fit. The system releases it when that process dies."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / key, timeout=-1 if wait else 0, mode=0o666)
