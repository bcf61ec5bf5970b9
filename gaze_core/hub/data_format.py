"""How a data set lies on the Hub: Parquet files of stock `datasets` features, and a manifest for what no row holds."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gaze_core.data.cohort import Case
from gaze_core.data.regions import Region
from gaze_core.data.rows import COLUMNS, sheet_column, to_row
from gaze_core.errors import GazeError

VERSION = 1
MANIFEST = "gaze_vit.json"
SHARD = r"data/(train|validation|test)-\d{5}-of-\d{5}\.parquet"
"""`load_dataset` finds files of this name, and their splits, whatever becomes of the card."""

_COLUMNS = COLUMNS | {"position": pa.int64()}
_ROW_GROUP_BYTES = 32 << 20


@dataclass(frozen=True)
class Manifest:
    """`columns` are the label sheet's, and `shards` the paths of the Parquet files."""

    classes: Sequence[str]
    columns: Sequence[str]
    regions: Sequence[Region]
    synthetic: bool
    shards: Sequence[str]

    def to_bytes(self) -> bytes:
        entries = {"version": VERSION, **vars(self), "regions": [region.entries for region in self.regions]}
        return (json.dumps(entries, indent=2, ensure_ascii=False) + "\n").encode()

    @classmethod
    def parse(cls, content: bytes) -> "Manifest":
        fields = json.loads(content)
        if fields["version"] > VERSION:
            raise GazeError("It was written by a later release. Upgrade gaze-vit.")
        if not all(re.fullmatch(SHARD, shard) for shard in fields["shards"]):
            raise ValueError(f"{MANIFEST} names a file that is no shard")
        regions = [Region(**region) for region in fields["regions"]]
        return cls(fields["classes"], fields["columns"], regions, fields["synthetic"], fields["shards"])


def stored_name(column: str) -> str:
    """What a column of the label sheet is called in the Parquet files."""
    return sheet_column(column, _COLUMNS)


def stored_row(case: Case, position: int, png: bytes) -> dict[str, Any]:
    """`position` keeps the label sheet's order across splits, since a seed's folds depend on it."""
    return to_row(case, case.view, _COLUMNS) | {"image": {"bytes": png}, "position": position}


def write_shard(path: Path, rows: Iterable[dict[str, Any]], manifest: Manifest) -> None:
    """Only a few rows are in memory at a time."""
    schema = _schema(manifest)
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        group, size = [], 0
        for row in rows:
            group.append(row)
            size += len(row["image"]["bytes"])
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_pylist(group, schema))


def read_shard(path: Path) -> Iterator[dict[str, Any]]:
    """The rows that `write_shard` was given."""
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield from file.read_row_group(group).to_pylist()


def _schema(manifest: Manifest) -> pa.Schema:
    """`datasets` takes the image and label features from the metadata, and infers the others."""
    fields = _COLUMNS | dict.fromkeys(map(stored_name, manifest.columns), pa.string())
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": list(manifest.classes)}}
    return pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})
