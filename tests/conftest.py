import itertools
import logging
import os
import secrets
import signal
import socket
from contextlib import ExitStack, closing, suppress
from importlib import import_module

import pytest

from tests.support.cable import Cable
from tests.support.command import ServeProcess
from tests.support.environment import is_machine_setting
from tests.support.gateway import RunningGateway
from tests.support.needs import embedder_snapshot
from tests.support.postgres import PostgresServer
from tests.support.upstream import Upstream
from tests.support.valkey import ValkeyServer

ALL_APIS = ["chat", "responses", "messages", "embeddings"]


@pytest.fixture(scope="session", autouse=True)
def no_real_provider():
    """No test can reach a provider, an Ollama or a gateway that the machine happens to be set up for."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(is_machine_setting, list(os.environ)):
            patch.delenv(name)
        # If a connection is cut while asyncpg asks for TLS, asyncio logs an error that is not the gateway's.
        patch.setenv("PGSSLMODE", "disable")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


def pytest_configure():
    # A background job ignores interrupts, and the commands under test would inherit that.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # It crashes if it is loaded after usearch. A gateway keeps the two in separate processes; tests do not.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with suppress(ImportError):
        import_module("onnxruntime")


@pytest.fixture(scope="session")
def embedder_folder():
    """The default embedding model. All tests share its download and its conversion, in the user's caches."""
    return embedder_snapshot()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Commands run in an empty folder, with a data folder of their own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_upstream(cleanup):
    def start(**options):
        upstream = Upstream(**options)
        cleanup.callback(upstream.close)
        return upstream

    return start


@pytest.fixture
def upstream(new_upstream):
    return new_upstream()


@pytest.fixture(scope="session")
def valkey():
    with closing(ValkeyServer()) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def cluster(valkey):
    """A `cluster` section whose name keeps it apart from other tests, patient enough for a busy machine."""
    return {"valkey": valkey.url, "name": f"test_{secrets.token_hex(6)}", "deadline": "5s"}


@pytest.fixture
def new_valkey(cleanup):
    return lambda *lines, **options: cleanup.enter_context(closing(ValkeyServer(*lines, **options)))


@pytest.fixture
def new_cable(cleanup):
    return lambda server: cleanup.enter_context(closing(Cable(server)))


@pytest.fixture
def dead_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"


@pytest.fixture
def settings(upstream, tmp_path):
    return {
        "listen": "127.0.0.1:0",
        "data_dir": tmp_path / "state",
        "admin_key": "admin-secret",
        "upstreams": {"main": {"url": upstream.url, "apis": ALL_APIS, "api_key": "upstream-secret"}},
        "models": {"m": {"targets": [{"upstream": "main"}]}},
    }


@pytest.fixture
def start(settings, cleanup, caplog):
    """Starts a gateway on `settings`, with any sections replaced."""

    def start_gateway(options=None, **sections):
        gateway = RunningGateway(settings | sections, **(options or {}))
        cleanup.callback(gateway.stop)
        return gateway

    yield start_gateway
    crashes = [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR and each.exc_info]
    assert crashes == []


@pytest.fixture
def gateway(start):
    return start()


@pytest.fixture
def serve(home, cleanup):
    """Starts `warmgate serve` as a process."""
    numbers = itertools.count()

    def start_process(*arguments):
        process = ServeProcess(home / f"serve-{next(numbers)}.log", *arguments)
        cleanup.callback(process.stop)
        return process

    return start_process
