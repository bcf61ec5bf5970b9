"""Sending a model folder or a data folder, and saying what went."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gaze_core.data.tables import find_table
from gaze_core.errors import GazeError
from gaze_core.files import cache_folder
from gaze_core.hub.client import Repository, Upload
from gaze_core.hub.model_upload import model_upload
from gaze_core.outputs import OutputFolder
from gaze_core.runs.folder import Run


@dataclass(frozen=True)
class Pushed:
    """What was sent or, in a dry run, would be. `url` is the commit's, and None in a dry run."""

    repo_id: str
    repo_type: str
    private: bool
    files: Sequence[str]
    notes: Sequence[str]
    url: str | None = None


def push(
    folder: str | Path,
    repo_id: str,
    *,
    public: bool = False,
    dry_run: bool = False,
    output_dir: str | Path | None = None,
    columns: Sequence[str] = (),
    deidentified: bool = False,
    key: str | Path | None = None,
) -> Pushed:
    """Send a model folder or a data folder to the Hub, privately unless `public`.

    `dry_run` uses no network, and writes the files that would go to `output_dir` if that is given. For a data folder,
    `columns` names the label sheet's extra columns to send, `deidentified` states that the pixels show no names, and
    `key` is where the replaced ids are kept.
    """
    folder, copy = Path(folder).expanduser(), Path(output_dir).expanduser() if output_dir else None
    if copy and not dry_run:
        raise GazeError("--output_dir shows what a dry run would send. Add --dry_run, or leave it out.")
    if copy:
        OutputFolder(copy).require_empty()
    repository = Repository(repo_id, _kind(folder), public)
    if repository.repo_type == "dataset":
        named = [columns] if isinstance(columns, str) else columns
        return _push_data(
            folder, repository, dry_run, copy, named, deidentified, Path(key).expanduser() if key else None
        )
    if columns or deidentified or key:
        raise GazeError(f"--columns, --deidentified and --key are for data, and {folder} is a model. Leave them out.")
    Run(folder).require_finished()
    upload = model_upload(folder, repo_id)
    if not dry_run and "/" not in repo_id:
        repository.open()
        upload = model_upload(folder, repository.repo_id)  # The card's snippet needs the owner.
    return _deliver(repository, upload, dry_run, copy, [])


def _kind(folder: Path) -> str:
    if not folder.is_dir():
        raise GazeError(f"There is no folder {folder}. Name a trained model's folder or a data folder.")
    is_model = (folder / "config.json").is_file()
    if is_model and find_table(folder, "labels"):
        raise GazeError(f"{folder} has both config.json and a table of labels. Keep a model and its data apart.")
    return "model" if is_model else "dataset"


def _push_data(
    folder: Path,
    repository: Repository,
    dry_run: bool,
    copy: Path | None,
    columns: Sequence[str],
    deidentified: bool,
    key: Path | None,
) -> Pushed:
    from gaze_core.hub.data_upload import DataUpload

    if not dry_run:
        repository.require_token()
    data = DataUpload(folder, columns, deidentified, key)
    hidden = ", ".join(dict.fromkeys(region.name for region in data.cohort.regions if region.hide))
    notes = [
        f"Images: {len(data.cohort)}. Blanked: {hidden or 'nothing, since they are stated to be de-identified'}.",
        f"Classes: {', '.join(data.cohort.classes)}.",
        f"Label columns that go: {', '.join(['image', 'label', 'patient', *data.manifest.columns])}.",
        f"Label columns that stay: {', '.join(data.left_behind) or 'none'}.",
        f"Names and ids are replaced. The key stays here, in {data.key.path}"
        + (" (a dry run does not write it)." if dry_run else "."),
    ]
    if dry_run and not copy:
        return Pushed(repository.repo_id, "dataset", not repository.public, data.file_names, notes)
    if not dry_run:
        repository.open()
        data.key.save()
    with TemporaryDirectory(dir=cache_folder("hub"), prefix=".upload-") as scratch:
        return _deliver(repository, data.write(Path(scratch), repository.repo_id), dry_run, copy, notes)


def _deliver(repository: Repository, upload: Upload, dry_run: bool, copy: Path | None, notes: list[str]) -> Pushed:
    if copy:
        for name, content in upload.files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, copy / name) if isinstance(content, Path) else (copy / name).write_bytes(content)
        notes = [*notes, f"Copies of these files are in {copy}."]
    if dry_run:
        return Pushed(repository.repo_id, upload.repo_type, not repository.public, list(upload.files), notes)
    url = repository.send(upload, "Upload with gaze-vit").commit_url
    if repository.public and repository.is_private:
        notes = [*notes, "The repository was already private, and stays so. Publish it in its settings on the Hub."]
    return Pushed(repository.repo_id, upload.repo_type, bool(repository.is_private), list(upload.files), notes, url)
