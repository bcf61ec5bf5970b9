"""A data set from the Hub, unpacked into a data folder in the cache."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub import errors, hf_hub_download

from gaze_core.data.rows import SERIES
from gaze_core.data.tables import write_table
from gaze_core.errors import GazeError
from gaze_core.files import cache_folder, locked, replacing
from gaze_core.hub.client import explaining_failures
from gaze_core.hub.data_format import MANIFEST, Manifest, read_shard, stored_name


def fetch_folder(repo_id: str) -> Path:
    """The newest version of a data set that `gaze-vit push` sent, or without a network the one fetched last."""
    try:
        manifest_path = _download(repo_id, MANIFEST)
    except GazeError as error:
        raise type(error)(f"There is no folder {repo_id}, so it was looked for on the Hub. {error}") from error
    commit = manifest_path.parent.name
    folder = cache_folder("hub") / f"{repo_id.replace('/', '--')}-{commit}"
    with locked(Path(f"{folder}.lock")):
        if not folder.is_dir():
            with replacing(folder) as partial:
                _unpack(repo_id, commit, manifest_path, partial)
    return folder


def _download(repo_id: str, name: str, commit: str | None = None) -> Path:
    with explaining_failures(repo_id):
        try:
            return Path(hf_hub_download(repo_id, name, repo_type="dataset", revision=commit))
        except errors.RemoteEntryNotFoundError:
            raise GazeError(f"{repo_id} has no {name}. Name a data set that `gaze-vit push` sent.") from None


def _unpack(repo_id: str, commit: str, manifest_path: Path, folder: Path) -> None:
    (folder / "images").mkdir(parents=True)
    try:
        manifest = Manifest.parse(manifest_path.read_bytes())
        shards = [_download(repo_id, name, commit) for name in manifest.shards]
        rows = [_without_image(row, folder / "images") for shard in shards for row in read_shard(shard)]
        tables = _tables(sorted(rows, key=lambda row: row["position"]), manifest)
    except GazeError as error:
        raise type(error)(f"{repo_id} could not be fetched. {error}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise GazeError(f"{repo_id} is not as `gaze-vit push` wrote it ({error!r}). Push it again.") from error
    for name, table in tables.items():
        if not table.empty:
            write_table(table, folder / f"{name}.csv")
    if manifest.synthetic:
        (folder / "synthetic.json").write_text("{}\n")


def _without_image(row: dict[str, Any], images: Path) -> dict[str, Any]:
    if not re.fullmatch(r"image-\d+\.png", row["image_id"]):  # It becomes a path.
        raise ValueError(f"an image_id is {row['image_id']}")
    (images / row["image_id"]).write_bytes(row.pop("image")["bytes"])
    return row


def _tables(rows: list[dict[str, Any]], manifest: Manifest) -> dict[str, pd.DataFrame]:
    labels = [
        {"image": row["image_id"], "label": manifest.classes[row["label"]], "patient": row["patient"]}
        | {name: row[stored_name(name)] for name in manifest.columns}
        for row in rows
    ]
    regions = [region.entries | {"hide": "yes" if region.hide else "no"} for region in manifest.regions]
    tables = {"labels": pd.DataFrame(labels), "regions": pd.DataFrame(regions).fillna("")}
    readings = pd.DataFrame([reading for row in rows for reading in _readings(row)])
    if readings.empty:
        return tables
    keys, has_gaze = ["image", "reader", "trial"], readings["x"].map(len) > 0
    tables["fixations"] = readings.loc[has_gaze, [*keys, *SERIES]].explode(SERIES)
    tables["readers"] = readings[["reader", "role"]].dropna().drop_duplicates()
    if not has_gaze.all() or readings[["score", "diagnosis"]].notna().any(axis=None):
        tables["readings"] = readings[[*keys, "score", "diagnosis"]]
    return tables


def _readings(row: dict[str, Any]) -> Iterable[dict[str, Any]]:
    """A conclusion can only tell a reader's trials apart if each has a name."""
    trials = Counter(reading["reader"] for reading in row["readings"])
    for reading in row["readings"]:
        trial = reading["trial"] or ("unnamed" if trials[reading["reader"]] > 1 else "")
        yield reading | {"image": row["image_id"], "trial": trial}
