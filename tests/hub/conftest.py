import socket
import sys
import time
from types import SimpleNamespace

import datasets
import huggingface_hub
import pytest
from hub_planted import write_data
from hub_stand_in import TOKEN, StandIn
from huggingface_hub import constants, file_download, hf_api
from huggingface_hub.utils import _http


@pytest.fixture(scope="session")
def stand_in():
    with StandIn() as server:
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def hub(stand_in, monkeypatch, tmp_path_factory):
    """The libraries as they are when imported with HF_ENDPOINT at the stand-in, a token and empty caches.

    Any other address is refused before it is looked up, and fails the test.
    """
    stand_in.reset()
    home = tmp_path_factory.mktemp("hub-home")
    impatient = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})
    settings = {
        constants: {
            "ENDPOINT": stand_in.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": stand_in.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_URL_HOSTS": constants.HF_URL_HOSTS | {"127.0.0.1"},
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
        },
        hf_api.api: {"endpoint": stand_in.url},
        datasets.config: {
            "HF_ENDPOINT": stand_in.url,
            "HF_HUB_OFFLINE": False,
            "HF_DATASETS_CACHE": home / "datasets",
            "HF_UPDATE_DOWNLOAD_COUNTS": False,
            "USE_PARQUET_EXPORT": False,
        },
        _http: {"time": impatient},
        file_download: {"time": impatient},
    }
    for owner, values in settings.items():
        for name, value in values.items():
            monkeypatch.setattr(owner, name, value)
    if shared_client := sys.modules.get("transformers.utils.hub"):  # It keeps the endpoint of its first use.
        monkeypatch.setattr(shared_client, "_hf_api", None, raising=False)
    if dynamic := sys.modules.get("transformers.dynamic_module_utils"):
        monkeypatch.setattr(dynamic, "HF_MODULES_CACHE", str(tmp_path_factory.getbasetemp() / "modules"))
    environment = {"HF_ENDPOINT": stand_in.url, "HF_HOME": home, "HF_TOKEN": TOKEN, "GAZE_VIT_CACHE": home / "gaze"}
    for name, value in (environment | {"HF_HUB_DISABLE_XET": 1, "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, str(value))
    huggingface_hub.HfFileSystem.clear_instance_cache()
    huggingface_hub.close_session()
    strangers, look_up = [], socket.getaddrinfo

    def only_the_stand_in(host, port, *args, **kwargs):
        if (host, port) != stand_in.server_address:
            strangers.append(host)
            raise OSError(f"{host} is not the stand-in")
        return look_up(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_stand_in)
    yield stand_in
    huggingface_hub.close_session()
    assert not strangers


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "Zoë's clinic_wardseven")
