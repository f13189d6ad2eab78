"""A gateway in a process of its own, before an upstream that answers each question with itself."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import aiohttp
from aiohttp import web

from warmgate.engines.kinds import EMBEDDINGS
from warmgate.engines.snapshot import find_snapshot

from ..overhead.errors import InvalidRunError
from ..overhead.processes import free_port, python_module, spawned, wait_until_ready

T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.Response]]

LOCAL_MODEL = "encoder"
REMOTE_FIRST = "remote"
TEXT_TIERS = ("exact", "normalized", "fuzzy")
_ADMIN_KEY = "benchmark-admin-key"
_AT_ONCE = 16
_STORED_BETWEEN_WAITS = 256


class Hit(NamedTuple):
    tier: str
    cached: str
    milliseconds: float  # by the gateway's own clock


async def each(work: Callable[..., Awaitable[T]], cases: Sequence[tuple[Any, ...]]) -> list[T]:
    results: dict[int, T] = {}
    waiting = iter(enumerate(cases))

    async def take_turns() -> None:
        for at, case in waiting:
            results[at] = await work(*case)

    await asyncio.gather(*(take_turns() for _ in range(_AT_ONCE)))
    return [results[at] for at in range(len(cases))]


class Gateway:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def store(self, questions: Sequence[tuple[str, str]]) -> None:
        """Each text, in its namespace, gets an answer of its own, even if another's would have served."""
        for start in range(0, len(questions), _STORED_BETWEEN_WAITS):
            await each(self._store, questions[start : start + _STORED_BETWEEN_WAITS])
            while ((await self.report())["embedder"] or {}).get("waiting"):  # noqa: ASYNC110
                await asyncio.sleep(0.005)

    async def look_up(self, text: str, namespace: str) -> Hit | None:
        async with self._ask(text, namespace, "only-if-cached") as reply:
            body = await reply.read()
        if reply.status == 504:
            return None
        _require_success(reply, body)
        tier, took = (reply.headers[name].rpartition("=")[2] for name in ("cache-status", "server-timing"))
        return Hit(tier, json.loads(body)["choices"][0]["message"]["content"], float(took))

    async def timed_look_up(self, text: str, namespace: str) -> tuple[Hit | None, float]:
        began = time.perf_counter()
        return await self.look_up(text, namespace), (time.perf_counter() - began) * 1000

    async def report(self) -> dict[str, Any]:
        headers = {"authorization": f"Bearer {_ADMIN_KEY}"}
        async with self._session.get("/admin/cache/similar", headers=headers) as reply:
            return await reply.json()

    async def require_every_vector(self) -> None:
        embedder = (await self.report())["embedder"]
        if embedder["late"] or embedder["failed"]:
            raise InvalidRunError(f"the embedder gave too few vectors: {embedder}")

    async def _store(self, text: str, namespace: str) -> None:
        async with self._ask(text, namespace, "no-cache") as reply:
            _require_success(reply, await reply.read())

    def _ask(self, text: str, namespace: str, control: str) -> Any:
        request = {
            "model": "m",
            "messages": [{"role": "user", "content": text}],
            "cache": {"namespace": namespace},
        }
        return self._session.post("/v1/chat/completions", json=request, headers={"cache-control": control})


@asynccontextmanager
async def upstream(embeddings: Handler | None = None) -> AsyncIterator[str]:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _echo)
    if embeddings is not None:
        app.router.add_post("/v1/embeddings", embeddings)
    runner, port = web.AppRunner(app, access_log=None), free_port()
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def gateway(
    folder: Path, upstream_url: str, cache: Mapping[str, Any], embedder: Mapping[str, Any]
) -> AsyncIterator[Gateway]:
    """It shares one core with its embedding model. `embedder.model` is LOCAL_MODEL, or REMOTE_FIRST."""
    port, model = free_port(), str(find_snapshot(EMBEDDINGS.default, EMBEDDINGS))
    config = {
        "listen": f"127.0.0.1:{port}",
        "data_dir": str(folder / "data"),
        "admin_key": _ADMIN_KEY,
        "upstreams": {
            "echo": {"url": upstream_url, "apis": ["chat"]},
            "remote": {"url": upstream_url, "apis": ["embeddings"]},
            LOCAL_MODEL: {"provider": "local", "apis": ["embeddings"], "model": model},
        },
        "models": {
            "m": {"targets": [{"upstream": "echo"}]},
            LOCAL_MODEL: {"targets": [{"upstream": LOCAL_MODEL}]},
            REMOTE_FIRST: {
                "targets": [{"upstream": "remote"}, {"upstream": LOCAL_MODEL}],
                "routing": {"strategy": "priority"},
            },
        },
        "cache": cache,
        "embedder": embedder,
    }
    (folder / "warmgate.yaml").write_text(json.dumps(config))
    command = python_module("warmgate", "serve")
    # The model's conversion is kept there.
    command.environment["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    with spawned(command, max(os.sched_getaffinity(0)), folder) as child:
        await asyncio.to_thread(wait_until_ready, child, port, "/readyz")
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
            yield Gateway(session)


async def _echo(request: web.Request) -> web.Response:
    message = {"role": "assistant", "content": (await request.json())["messages"][-1]["content"]}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return web.json_response({"id": "c", "object": "chat.completion", "model": "m", "choices": [choice]})


def _require_success(reply: aiohttp.ClientResponse, body: bytes) -> None:
    if reply.status != 200:
        raise InvalidRunError(f"status {reply.status}: {body[:200]!r}")
