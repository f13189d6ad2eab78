"""Calling a local model, and watching its process from outside."""

import asyncio
import os
import select
import socket
import sys
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx2
import openai
import pytest

from tests.support.needs import missing, model_snapshot
from warmgate.engines.local import LocalModel

CAPITAL = [{"role": "user", "content": "What is the capital of France?"}]
PARIS = "The capital of France is Paris."


def runnable_snapshot():
    if not find_spec("mistralrs"):
        missing("the `local` extra is not installed")
    return model_snapshot()


def client_for(model):
    http_client = httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(uds=model.socket_path))
    return openai.AsyncOpenAI(
        api_key="none", base_url="http://localhost/v1", max_retries=0, http_client=http_client
    )


@asynccontextmanager
async def serving(folder):
    model = LocalModel(str(folder))
    await model.start()
    try:
        async with client_for(model) as client:
            yield client
    finally:
        await model.stop()


async def ask(client, **fields):
    defaults = {"model": "mine", "messages": CAPITAL, "temperature": 0, "max_tokens": 12}
    return await client.chat.completions.create(**defaults | fields)


async def refusal(client, **fields):
    with pytest.raises(openai.BadRequestError) as caught:
        await ask(client, **fields)
    return caught.value


def json_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def object_of(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def tool(name, parameters=None, **fields):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **fields}}


async def until(condition):
    """Wait for a condition. The suite's timeout catches one that never holds."""
    while not condition():  # noqa: ASYNC110 - other processes offer no event to wait on
        await asyncio.sleep(0.02)


def is_running(pid):
    try:
        os.kill(pid, 0)
        # An orphan stays a zombie in a container whose first process reaps nothing.
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False


class SilentServer:
    """Listens on loopback and never answers, to show whether anyone called."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def was_called(self):
        return bool(select.select([self._socket], [], [], 0)[0])

    def close(self):
        self._socket.close()
