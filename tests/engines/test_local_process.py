"""Starting, restarting and ending the model's process."""

import asyncio
import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engines.harness import ask, client_for, is_running, runnable_snapshot, until
from warmgate.core.errors import SetupError
from warmgate.engines.local import DEFAULT_MODEL, LocalModel

GATEWAY = """
import asyncio, signal, sys
from warmgate.engines.local import LocalModel

async def main():
    signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
    model = LocalModel(sys.argv[1])
    await model.start()
    heavy = {"mistralrs", "huggingface_hub", "aiohttp"} & set(sys.modules)
    print(model.pid, model.socket_path, len(heavy), flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.fixture
def snapshot():
    return runnable_snapshot()


@pytest.fixture
def folder(snapshot, tmp_path):
    """A model folder whose files a test may replace."""
    folder = tmp_path / "model"
    folder.mkdir()
    for file in snapshot.iterdir():
        (folder / file.name).symlink_to(file)
    return folder


@pytest.fixture
def hub(snapshot, silent_server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", silent_server.url)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    return silent_server


@pytest.fixture
async def started():
    models = []

    async def start(source):
        models.append(LocalModel(str(source)))
        await models[-1].start()
        return models[-1]

    yield start
    for model in models:
        await model.stop()


def replace(file, text):
    file.unlink()
    file.write_text(text)


def socket_folder(model):
    return Path(model.socket_path).parent


def environment_of(pid):
    return Path(f"/proc/{pid}/environ").read_bytes() if sys.platform == "linux" else b""


async def failure_to_start(source):
    model = LocalModel(str(source))
    with pytest.raises(SetupError) as caught:
        await model.start()
    assert (model.ready, model.pid, socket_folder(model).exists()) == (False, None, False)
    return str(caught.value)


async def test_a_cached_model_starts_offline_and_private_and_stops_without_a_trace(hub, started, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    model = await started(DEFAULT_MODEL)
    pid = model.pid
    assert model.ready
    assert not hub.was_called()
    assert stat.S_IMODE(socket_folder(model).stat().st_mode) == 0o700
    assert b"made-up-key" not in environment_of(pid)
    await model.stop()
    assert (model.ready, is_running(pid), socket_folder(model).exists()) == (False, False, False)


async def test_a_model_that_never_started_leaves_nothing():
    model = LocalModel(DEFAULT_MODEL)
    assert not socket_folder(model).exists()
    await model.stop()


async def test_a_call_waits_for_a_killed_model_to_come_back(snapshot, started, caplog):
    model = await started(snapshot)
    killed = model.pid
    os.kill(killed, signal.SIGKILL)
    await until(lambda: not model.ready)
    async with client_for(model) as client:
        reply = await ask(client, max_tokens=1)
    assert reply.choices[0].message.content == "The"
    assert model.pid not in (killed, None)
    assert ["killed by signal 9" in line for line in caplog.messages] == [True]


async def test_restarts_back_off_until_the_model_loads_again(folder, started, caplog):
    model = await started(folder)
    config = (folder / "config.json").read_text()
    replace(folder / "config.json", "{}")
    os.kill(model.pid, signal.SIGKILL)
    await until(lambda: len(caplog.messages) >= 2)
    replace(folder / "config.json", config)
    await until(lambda: model.ready)
    assert caplog.messages[0].endswith("in 0.25 s.")
    assert caplog.messages[1].startswith("Cannot load")
    assert caplog.messages[1].endswith("in 0.5 s.")


async def test_an_answer_ends_where_the_context_does(folder, started, monkeypatch):
    config = json.loads((folder / "config.json").read_text())
    replace(folder / "config.json", json.dumps(config | {"max_position_embeddings": 40}))
    monkeypatch.setenv("HOME", str(folder.parent))
    async with client_for(await started("~/model")) as client:
        reply = await ask(client)
    assert reply.choices[0].finish_reason == "length"
    assert reply.choices[0].message.content == "The capital of France"


def test_the_model_outlives_ctrl_c_but_not_a_killed_gateway(snapshot):
    command = [sys.executable, "-c", GATEWAY, snapshot]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as gateway:
        try:
            pid, socket_path, heavy_imports = gateway.stdout.readline().split()
            assert heavy_imports == "0"
            assert os.getpgid(int(pid)) != gateway.pid
            os.killpg(gateway.pid, signal.SIGINT)
            assert gateway.stdout.readline() == "interrupted\n"
            assert is_running(int(pid))
        finally:
            gateway.kill()
    asyncio.run(until(lambda: not is_running(int(pid))))
    assert not Path(socket_path).parent.exists()


async def test_a_cancelled_download_leaves_no_process(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    model = LocalModel(DEFAULT_MODEL)
    starting = asyncio.create_task(model.start())
    await until(hub.was_called)
    pid = model.pid
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert (is_running(pid), socket_folder(model).exists()) == (False, False)


async def test_a_failed_download_names_the_cause(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    hub.close()
    message = await failure_to_start(DEFAULT_MODEL)
    assert DEFAULT_MODEL in message
    assert "refused" in message


async def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    assert "warmgate[local]" in await failure_to_start(DEFAULT_MODEL)


async def test_folders_that_hold_no_model(snapshot, tmp_path):
    assert "no model folder" in await failure_to_start(tmp_path / "absent")
    assert "no config.json" in await failure_to_start(tmp_path)


async def test_damaged_weights_name_the_cause(folder):
    replace(folder / "model.safetensors", "not weights")
    message = await failure_to_start(folder)
    assert message.startswith("Cannot load the model")
    assert "checkpoint" in message
