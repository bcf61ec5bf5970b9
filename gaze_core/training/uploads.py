"""A training's way to the Hub, through the fixed list of files and the check on visibility."""

import logging
import shlex
import shutil
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_utils import HubStrategy

from gaze_core.errors import GazeError
from gaze_core.hub.cards import CARD
from gaze_core.hub.client import HubUnreachable, Repository, Upload
from gaze_core.hub.model_upload import model_upload
from gaze_core.training.arguments import GazeTrainingArguments

CHECKPOINT_WAIT_S = 300

log = logging.getLogger(__name__)


class Uploader(TrainerCallback):
    """Sends a trainer's model, privately unless `args.public`. As a callback, it sends each checkpoint's.

    A failed upload never interrupts training.
    """

    def __init__(self, args: GazeTrainingArguments) -> None:
        self._args, self._queue = args, ThreadPoolExecutor(max_workers=1)
        self._waiting: list[Future[CommitInfo]] = []

    def repository(
        self, name: str | None, token: str | None = None, private: bool | None = None, revision: str | None = None
    ) -> Repository:
        """Whatever is None comes from the training arguments."""
        args = self._args
        public = args.public and not args.hub_private_repo if private is None else not private
        name = name or args.hub_model_id or args.folder.absolute().name
        return Repository(name, "model", public, token or args.hub_token, revision or args.hub_revision)

    def create(self, repository: Repository) -> None:
        """So that a missing token or a public repository shows before any time is spent."""
        try:
            repository.open()
        except HubUnreachable as error:
            log.warning("%s Training goes on, and the upload is tried again later.", error)

    def send_model(self, repository: Repository, message: str, blocking: bool) -> CommitInfo | Future[CommitInfo]:
        """Send the model in the output folder."""
        folder = self._args.folder
        try:
            repository.open()
            upload = model_upload(folder, repository.repo_id)
            if not blocking:
                return self._send_later(repository, upload, message)
            wait(self._waiting)  # A checkpoint must not land on the final model.
            commit = repository.send(upload, message)
        except GazeError as error:
            retry = f"gaze-vit push {shlex.quote(str(folder))} {repository.repo_id}" + " --public" * repository.public
            raise type(error)(f"{error}\nThe model is saved in {folder}. Send it with: {retry}") from error
        log.info("Sent the model to %s (%s)", repository.repo_id, "private" if repository.is_private else "public")
        return commit

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        """Send a checkpoint's model in the background. The optimizer's and the trainer's state stay here."""
        strategy, checkpoint = args.hub_strategy, f"checkpoint-{state.global_step}"
        must_wait = not (args.hub_always_push or all(upload.done() for upload in self._waiting))
        if not state.is_world_process_zero or strategy == HubStrategy.END or must_wait:
            return
        try:
            repository = self.repository(None)
            if "/" not in repository.repo_id:
                repository.open()  # The card's snippet needs the owner.
            upload = model_upload(self._args.folder / checkpoint, repository.repo_id)
            if strategy != HubStrategy.EVERY_SAVE:
                place = "last-checkpoint" if strategy == HubStrategy.CHECKPOINT else checkpoint
                upload.files |= {f"{place}/{name}": file for name, file in upload.files.items() if name != CARD}
            self._send_later(repository, upload, f"Training in progress, step {state.global_step}")
        except (GazeError, OSError) as error:
            log.warning("The checkpoint was not sent, and training goes on. %s", error)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        """Wait for the last checkpoint, but not so long that a slow link keeps the final model from being saved."""
        wait(self._waiting, timeout=CHECKPOINT_WAIT_S)

    def _send_later(self, repository: Repository, upload: Upload, message: str) -> Future[CommitInfo]:
        """Queue an upload of copies, since training overwrites and deletes the originals."""
        held = TemporaryDirectory(prefix=".upload-", dir=self._args.folder)
        originals = {file for file in upload.files.values() if isinstance(file, Path)}
        copies = {path: Path(shutil.copy(path, held.name)) for path in originals}
        upload.files = {name: copies[file] if isinstance(file, Path) else file for name, file in upload.files.items()}

        def send() -> CommitInfo:
            with held:
                try:
                    return repository.send(upload, message)
                except Exception as error:
                    log.warning("'%s' was not sent. %s", message, error)
                    raise

        self._waiting = [self._queue.submit(send)]  # One thread sends them in order, so the last ends last.
        return self._waiting[0]
