"""Trainer's routes to the Hub, all led through the fixed list of files and the check on visibility."""

import logging
import shlex
import shutil
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo
from transformers.trainer_utils import HubStrategy

from gaze_core.errors import GazeError
from gaze_core.hub.cards import write_model_card
from gaze_core.hub.client import HubUnreachable, Repository, Upload
from gaze_core.hub.model_upload import model_upload
from gaze_core.hub.seal import CARD
from gaze_core.training.run_records import RecordedRuns

CHECKPOINT_WAIT_S = 300

log = logging.getLogger(__name__)


class SafeUploads(RecordedRuns):
    """A Trainer whose uploads are private unless `args.public`, and hold the model alone.

    A failed upload never interrupts training. Only `push_to_hub` raises, once the model is saved.
    """

    hub_model_id: str | None
    _last_upload: Future | None = None

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Create the repository, so that a missing token or a public repository shows before any time is spent."""
        if not self.is_world_process_zero():
            return
        try:
            self._open(self._repository(token, private))
        except HubUnreachable as error:
            log.warning("%s Training goes on, and the upload is tried again later.", error)

    def create_model_card(
        self,
        language: str | None = None,
        license: str | None = None,
        tags: str | list[str] | None = None,
        *_: Any,
        dataset_tags: str | list[str] | None = None,
        **__: Any,
    ) -> None:
        """Write README.md, unless it was edited. Trainer's other arguments are read from the run instead."""
        if not self.is_world_process_zero():
            return
        folder = Path(self.args.output_dir)
        if not (folder / "config.json").is_file():
            self.accelerator.unwrap_model(self.model).config.save_pretrained(folder)
        self.record_run()
        chosen = {"language": language, "license": license, "tags": tags, "datasets": dataset_tags}
        write_model_card(folder, {key: value for key, value in chosen.items() if value})

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model. With `args.push_to_hub` it is also sent, and a failure of that is only reported."""
        super().save_model(output_dir, _internal_call=True)
        if self.args.should_save and not _internal_call:
            self.record_run(Path(output_dir or self.args.output_dir))
        if self.args.push_to_hub and not _internal_call:
            try:
                self.push_to_hub(commit_message="Model save")
            except GazeError as error:
                log.warning("%s", error)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> CommitInfo | Future[CommitInfo] | None:
        """Save the model and its card, then send them. `private=False` publishes, as `args.public` does."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        self.create_model_card(**kwargs)
        folder, message = Path(self.args.output_dir), commit_message or "End of training"
        try:
            repository = self._repository(token, private, revision)
            self._open(repository)
            upload = model_upload(folder, repository.repo_id)
            if not blocking:
                return self._send_later(repository, upload, message)
            wait([self._last_upload] if self._last_upload else [])  # A checkpoint must not land on the final model.
            commit = repository.send(upload, message)
        except GazeError as error:
            retry = f"gaze-vit push {shlex.quote(str(folder))} {self._repo_id}" + " --public" * self._is_public(private)
            raise type(error)(f"{error}\nThe model is saved in {folder}. Send it with: {retry}") from error
        log.info("Sent the model to %s (%s)", repository.repo_id, "private" if repository.is_private else "public")
        return commit

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Send a checkpoint's model in the background. The optimizer's and the trainer's state stay here."""
        strategy = self.args.hub_strategy
        busy = self._last_upload is not None and not self._last_upload.done()
        if not self.is_world_process_zero() or strategy == HubStrategy.END or (busy and not self.args.hub_always_push):
            return
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        try:
            self.record_run()
            repository = self._repository()
            upload = model_upload(Path(checkpoint_folder), repository.repo_id)
            if strategy != HubStrategy.EVERY_SAVE:
                place = "last-checkpoint" if strategy == HubStrategy.CHECKPOINT else Path(checkpoint_folder).name
                upload.files |= {f"{place}/{name}": file for name, file in upload.files.items() if name != CARD}
            self._send_later(repository, upload, f"Training in progress, step {self.state.global_step}")
        except (GazeError, OSError) as error:
            log.warning("The checkpoint was not sent, and training goes on. %s", error)

    def _finish_current_push(self) -> None:
        """Wait for the last checkpoint, but not so long that a slow link keeps the final model from being saved."""
        wait([self._last_upload] if self._last_upload else [], timeout=CHECKPOINT_WAIT_S)

    def _send_later(self, repository: Repository, upload: Upload, message: str) -> Future[CommitInfo]:
        """Queue an upload of copies, since training overwrites and deletes the originals."""
        held = TemporaryDirectory(prefix=".upload-", dir=self.args.output_dir)
        copies = {
            path: Path(shutil.copy(path, held.name)) for path in set(upload.files.values()) if isinstance(path, Path)
        }
        upload.files = {name: copies[file] if isinstance(file, Path) else file for name, file in upload.files.items()}

        def send() -> CommitInfo:
            with held:
                try:
                    return repository.send(upload, message)
                except Exception as error:
                    log.warning("'%s' was not sent. %s", message, error)
                    raise

        self._last_upload = self._uploader.submit(send)
        return self._last_upload

    @cached_property
    def _uploader(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(max_workers=1)

    @property
    def _repo_id(self) -> str:
        return self.hub_model_id or self.args.hub_model_id or Path(self.args.output_dir).absolute().name

    def _is_public(self, private: bool | None) -> bool:
        if private is not None:
            return not private
        return bool(getattr(self.args, "public", False)) and not self.args.hub_private_repo

    def _repository(
        self, token: str | None = None, private: bool | None = None, revision: str | None = None
    ) -> Repository:
        token, revision = token or self.args.hub_token, revision or self.args.hub_revision
        return Repository(self._repo_id, "model", self._is_public(private), token, revision)

    def _open(self, repository: Repository) -> None:
        repository.open()
        self.hub_model_id = repository.repo_id
