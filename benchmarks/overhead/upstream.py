"""The stand-in provider, run as a process of its own. On several ports it stands in for a pool.

It shares a core with wrk and must outpace every contender, so it never looks into a body.
The harness says how to reply instead, with `GET /mode/NAME`, and reads its totals from `GET /counts`.
"""

import asyncio
import sys
from collections.abc import Iterator
from enum import Enum
from itertools import cycle
from typing import cast

import httptools
import msgspec
import uvloop

from . import orders, replies
from .calls import PUBLIC_MODEL
from .cases import Api

_MODEL_ROUTES = frozenset(api.value.encode() for api in Api)


class Mode(Enum):
    CHAT = "chat"
    MESSAGES = "messages"
    PACED_STREAM = "paced-stream"
    SHORT_STREAM = "short-stream"  # one content event and the ending, at once
    HELD_STREAM = "held-stream"  # one content event, then silence
    JSON = "json"
    PACED_JSON = "paced-json"
    SHORT_JSON = "short-json"  # all its events at once


class Counts(msgspec.Struct):
    requests: int = 0
    received_bytes: int = 0


def model_list() -> dict[str, object]:
    """SMG learns from this what a replica serves, and which engine it is."""
    return {"object": "list", "data": [{"id": PUBLIC_MODEL[Api.CHAT], "object": "model", "owned_by": "vllm"}]}


def render_scripts() -> dict[Mode, Iterator[list[bytes]]]:
    """For each mode, an endless supply of replies, each a list of writes."""
    variants = range(replies.VARIANTS)
    streams = [replies.chat_stream(variant) for variant in variants]
    answers = [orders.answer(variant) for variant in variants]
    json_streams = [replies.chat_stream(variant, text=answers[variant]) for variant in variants]
    return {
        Mode.JSON: cycle([replies.chat_completion(variant, answers[variant])] for variant in variants),
        Mode.PACED_JSON: cycle(json_streams),
        Mode.SHORT_JSON: cycle([b"".join(stream)] for stream in json_streams),
        Mode.CHAT: cycle([replies.chat_completion(variant)] for variant in variants),
        Mode.MESSAGES: cycle([replies.anthropic_message(variant)] for variant in variants),
        Mode.PACED_STREAM: cycle(streams),
        Mode.SHORT_STREAM: cycle(replies.chat_stream(variant, events=1) for variant in variants),
        Mode.HELD_STREAM: cycle(stream[:1] for stream in streams),
    }


class Provider:
    """What all connections share."""

    def __init__(self) -> None:
        self._scripts = render_scripts()
        self.script = self._scripts[Mode.CHAT]
        self.counts = Counts()

    def control(self, path: str) -> bytes:
        """Answer anything but a model call, which includes the peers' health checks."""
        if path.startswith("/mode/"):
            self.script = self._scripts[Mode(path.removeprefix("/mode/"))]
        known = path in ("/health", "/counts", "/v1/models") or path.startswith("/mode/")
        body = msgspec.json.encode({"/counts": self.counts, "/v1/models": model_list()}.get(path, {}))
        status = b"200 OK" if known else b"404 Not Found"
        head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        return head % (status, len(body)) + body


class Connection(asyncio.Protocol):
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._parser = httptools.HttpRequestParser(self)
        self._url = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._provider.counts.received_bytes += len(data)
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_message_complete(self) -> None:
        path, self._url = self._url.partition(b"?")[0], b""
        if path in _MODEL_ROUTES:
            self._provider.counts.requests += 1
            self._play(next(self._provider.script), 0)
        else:
            self._transport.write(self._provider.control(path.decode()))

    def _play(self, writes: list[bytes], position: int) -> None:
        if self._transport.is_closing():
            return
        self._transport.write(writes[position])
        if position + 1 < len(writes):
            # Timed from this write, so that a late event is not followed by a burst.
            asyncio.get_running_loop().call_later(replies.EVENT_GAP_SECONDS, self._play, writes, position + 1)


async def serve(ports: list[int]) -> None:
    provider = Provider()
    loop = asyncio.get_running_loop()
    servers = [
        await loop.create_server(lambda: Connection(provider), "127.0.0.1", port, backlog=4096)
        for port in ports
    ]
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    uvloop.run(serve(list(map(int, sys.argv[1:]))))
