"""Simulated replicas behind real sockets, run as a process of their own.

Like a real engine, a replica sends a stream's head at once and its first event after the prefill. The reply
begins with the replica's port and its own time to first token. Later tokens come in a few large events.
`GET /totals` gives its counts; `GET /fail` and `GET /mend` turn status 500 on and off.
"""

import asyncio
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

import msgspec
import uvloop
from aiohttp import web

from ..overhead import client
from ..overhead.processes import Child, python_module, spawned, wait_until_ready
from ..overhead.testbed import Bench
from ..overhead.upstream import model_list
from .prompts import MODEL, blocks_in
from .replica import BLOCK_TOKENS, LongTailReplica, Replica, Service, Totals

_LATER_EVENTS = 3
_MAX_BODY_BYTES = 32_000_000
_SETTING = re.compile(rb'"(max_tokens|max_completion_tokens|stream)": ?(\w+)')


class Engine(msgspec.Struct, frozen=True, tag=True):
    prefill_rate: float
    speed: float = 1  # of the model's clock


class LongTail(msgspec.Struct, frozen=True, tag=True):
    median_seconds: float
    slow_share: float
    slow_factor: float


@contextmanager
def running_replicas(bench: Bench, ports: Sequence[int], kind: Engine | LongTail) -> Iterator[Child]:
    command = python_module(__name__, msgspec.json.encode(kind).decode(), *map(str, ports))
    with spawned(command, bench.load_core, bench.folder, f"replica-{ports[0]}.log") as child:
        wait_until_ready(child, ports[-1], "/health")
        yield child


def totals_of(port: int) -> Totals:
    return msgspec.json.decode(client.get(port, "/totals"), type=Totals)


class Endpoint:
    def __init__(self, port: int, replica: Replica | LongTailReplica, speed: float) -> None:
        self._port, self._replica, self._speed = port, replica, speed
        self._failing = False

    async def start(self) -> None:
        app = web.Application(client_max_size=_MAX_BODY_BYTES)
        app.add_routes([web.post("/v1/chat/completions", self._chat), web.get("/{path:.*}", self._control)])
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self._port, backlog=4096).start()

    async def _control(self, request: web.Request) -> web.Response:
        if request.path in ("/fail", "/mend"):
            self._failing = request.path == "/fail"
            return _json({})
        documents = {"/health": {}, "/v1/models": model_list(), "/totals": self._replica.totals}
        return _json(documents.get(request.path, {}), 200 if request.path in documents else 404)

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        if self._failing:
            return _json({"error": {"message": "The engine has failed.", "type": "server_error"}}, 500)
        now = self._now()
        # Parsing megabytes of prompt would hold up the other replicas. Settings are at one end or the other.
        settings = dict(_SETTING.findall(body[:400] + body[-1000:]))
        prompt, tokens = (
            blocks_in(body),
            int(settings.get(b"max_tokens") or settings[b"max_completion_tokens"]),
        )
        service = self._replica.admit(now, prompt, tokens)
        text = f"{self._port} {service.first_token_at - now:.6f}"
        usage = _usage(len(prompt), service.reused_blocks, tokens)
        if settings.get(b"stream") == b"true":
            return await self._stream(request, service, text, usage)
        await self._until(service.ends_at)
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return _json(_document("chat.completion", choices=[choice], usage=usage))

    async def _stream(
        self, request: web.Request, service: Service, text: str, usage: object
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await self._until(service.first_token_at)
        await response.write(_delta({"role": "assistant", "content": text}))
        step = (service.ends_at - service.first_token_at) / _LATER_EVENTS
        for event in range(1, _LATER_EVENTS + 1):
            await self._until(service.first_token_at + event * step)
            await response.write(_delta({"content": " and so on"}))
        await response.write_eof(_delta({}, "stop") + _event(choices=[], usage=usage) + b"data: [DONE]\n\n")
        return response

    def _now(self) -> float:
        return time.monotonic() * self._speed

    async def _until(self, moment: float) -> None:
        await asyncio.sleep((moment - self._now()) / self._speed)


def _usage(blocks: int, reused_blocks: int, tokens: int) -> dict[str, object]:
    return {
        "prompt_tokens": blocks * BLOCK_TOKENS,
        "completion_tokens": tokens,
        "total_tokens": blocks * BLOCK_TOKENS + tokens,
        "prompt_tokens_details": {"cached_tokens": reused_blocks * BLOCK_TOKENS},
    }


def _document(kind: str, **fields: object) -> dict[str, object]:
    return {"id": "chatcmpl-simulated", "object": kind, "created": int(time.time()), "model": MODEL, **fields}


def _delta(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    return _event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


def _event(**fields: object) -> bytes:
    return b"data: %s\n\n" % msgspec.json.encode(_document("chat.completion.chunk", **fields))


def _json(document: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), status=status, content_type="application/json")


async def serve(kind: Engine | LongTail, ports: list[int]) -> None:
    for seed, port in enumerate(ports):
        if isinstance(kind, Engine):
            await Endpoint(port, Replica(kind.prefill_rate), kind.speed).start()
        else:
            replica = LongTailReplica(Random(seed), kind.median_seconds, kind.slow_share, kind.slow_factor)
            await Endpoint(port, replica, speed=1).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(msgspec.json.decode(sys.argv[1], type=Engine | LongTail), list(map(int, sys.argv[2:]))))
