"""The one way out to the Hub: a repository whose visibility is checked, and failures that say what to do."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub as hf
from huggingface_hub import errors
from huggingface_hub.utils import httpx, validate_repo_id

from gaze_core.errors import GazeError
from gaze_core.hub.cards import CARD, is_edited

SILENCE_LIMIT_S = 120

log = logging.getLogger(__name__)


class HubUnreachable(GazeError):
    """A failure that may pass: a rate limit, a server's error or a lost connection."""


@dataclass
class Upload:
    """Everything that one commit sends."""

    repo_type: str
    files: dict[str, Path | bytes]
    """Contents by their path in the repository."""
    supersedes: str
    """A pattern for the paths that an earlier upload may have left, which would be mistaken for a part of this one."""


@contextmanager
def explaining_failures(repo_id: str) -> Iterator[None]:
    """Turn whatever the Hub's client raises into one message with the cure. A dead connection counts as lost."""
    client, timeout = hf.get_session(), hf.get_session().timeout
    try:
        client.timeout = httpx.Timeout(SILENCE_LIMIT_S) if timeout.read is None else timeout
        yield
    except GazeError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:  # The client wraps the failures of large files in other errors.
            if explained := _explain(cause, repo_id):
                raise explained from error
            cause = cause.__cause__
        if isinstance(error, ValueError | RuntimeError | ConnectionError):  # Bad card metadata, or the Xet transfer.
            raise GazeError(f"The transfer of {repo_id} failed: {error}") from error
        raise
    finally:
        client.timeout = timeout


def _explain(error: BaseException, repo_id: str) -> GazeError | None:
    if isinstance(error, errors.OfflineModeIsEnabled):
        return HubUnreachable(f"{repo_id} cannot be reached while HF_HUB_OFFLINE is set. Unset it.")
    if isinstance(error, httpx.TransportError):
        return HubUnreachable(f"The connection to the Hub failed for {repo_id}. Check the network, then try again.")
    if isinstance(error, json.JSONDecodeError):
        return HubUnreachable(f"The Hub, or a proxy before it, gave no usable answer for {repo_id}. Try again later.")
    if not isinstance(error, errors.HfHubHTTPError):
        return None
    status = error.response.status_code
    if status == 429:
        return HubUnreachable(f"The Hub's rate limit was reached for {repo_id}. Wait some minutes, then try again.")
    if status >= 500:
        return HubUnreachable(f"The Hub failed with error {status} for {repo_id}. Try again later.")
    said = error.server_message or ""
    if status in (402, 403) and re.search("quota|storage|limit|billing|payment", said, re.IGNORECASE):
        return GazeError(f"The Hub has no room for {repo_id}: {said} Free some space there, or ask for more.")
    if status == 403 and said:
        return GazeError(
            f"The Hub refused access to {repo_id}: {said} If that is about your token, run `hf auth login`."
        )
    if status in (401, 403):
        return GazeError(
            f"The Hub refused access to {repo_id}. Check the name, and run `hf auth login` or set HF_TOKEN with a "
            "token that is valid for it (an upload needs write access)."
        )
    if isinstance(error, errors.RepositoryNotFoundError):
        return GazeError(f"The Hub has no {repo_id} that your token can see. Check the name, or run `hf auth login`.")
    return GazeError(f"The Hub refused the request for {repo_id}: {error.server_message or status}")


@dataclass
class Repository:
    """Where uploads go. It is private unless `public`, and every upload checks that again."""

    repo_id: str
    repo_type: str = "model"
    public: bool = False
    token: str | None = field(default=None, repr=False)
    revision: str | None = None
    is_private: bool | None = field(default=None, init=False)
    """What the Hub last said."""

    def __post_init__(self) -> None:
        try:
            validate_repo_id(self.repo_id)
        except errors.HFValidationError:
            raise GazeError(
                f"'{self.repo_id}' is not a repository's name. Write OWNER/NAME, in letters, digits, '-', '_' and '.'."
            ) from None

    def require_token(self) -> None:
        if not (self.token or hf.get_token()):
            raise GazeError(
                f"There is no token for the upload to {self.repo_id}. Run `hf auth login`, or set HF_TOKEN."
            )

    def open(self) -> None:
        """Create the repository if it is new, and complete `repo_id` with its owner."""
        with explaining_failures(self.repo_id):
            self.require_token()
            api = self._api()
            url = api.create_repo(self.repo_id, repo_type=self.repo_type, private=not self.public, exist_ok=True)
            self.repo_id = url.repo_id
            # The Hub ignores `private` for a repository that exists.
            self.is_private = api.repo_info(self.repo_id, repo_type=self.repo_type, timeout=SILENCE_LIMIT_S).private
        if not (self.is_private or self.public):
            raise GazeError(
                f"{self.repo_id} exists and is public, so nothing was sent. Name another repository, make this one "
                "private in its settings, or pass --public to publish."
            )

    def send(self, upload: Upload, message: str) -> hf.CommitInfo:
        """Make one commit, which arrives whole or not at all."""
        self.open()
        api, files = self._api(), dict(upload.files)
        with explaining_failures(self.repo_id):
            if self.revision and not self.revision.startswith("refs/"):
                api.create_branch(self.repo_id, branch=self.revision, repo_type=self.repo_type, exist_ok=True)
            present = api.list_repo_files(self.repo_id, repo_type=self.repo_type, revision=self.revision)
            stale = [path for path in present if path not in files and re.fullmatch(upload.supersedes, path)]
            card = files[CARD]
            if CARD in present and isinstance(card, bytes) and not is_edited(card) and is_edited(self._card()):
                log.warning("Kept the edited card of %s. Check that it still describes this upload.", self.repo_id)
                del files[CARD]
            operations: list[hf.CommitOperation] = [hf.CommitOperationDelete(path) for path in stale]
            operations += [hf.CommitOperationAdd(path, content) for path, content in files.items()]
            return api.create_commit(
                self.repo_id, operations, commit_message=message, repo_type=self.repo_type, revision=self.revision
            )

    def _api(self) -> hf.HfApi:
        return hf.HfApi(token=self.token or True)

    def _card(self) -> bytes:
        with TemporaryDirectory() as cache:
            path = self._api().hf_hub_download(
                self.repo_id, CARD, repo_type=self.repo_type, revision=self.revision, cache_dir=cache
            )
            return Path(path).read_bytes()
