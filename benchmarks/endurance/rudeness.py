"""What the soak's other callers do: leave, or stall."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from . import wire
from .everything import PATIENCE, key_of
from .visits import Caller

_GRACE = 30  # seconds, for a busy machine


async def leaving(caller: Caller) -> None:
    async with _connection(caller) as (_, writer):
        request = _request(caller, f"What is the status of order {caller.some_order()}?")
        writer.write(request[: caller.chance.choice((40, -10, None, None, None))])
        await asyncio.sleep(caller.chance.uniform(0, 0.08))


async def not_sending(caller: Caller) -> None:
    async with _connection(caller) as (reader, writer):
        writer.write(_request(caller, "order 1")[: caller.chance.choice((0, 40, -10))])
        with suppress(ConnectionError):
            await asyncio.wait_for(reader.read(), PATIENCE + _GRACE)


async def not_reading(caller: Caller) -> None:
    async with _connection(caller) as (reader, writer):
        writer.write(_request(caller, f"Describe order {caller.chance.randrange(10**9)} at length."))
        await asyncio.sleep(PATIENCE * 1.5)
        with suppress(ConnectionError):
            await asyncio.wait_for(reader.read(), PATIENCE + _GRACE)


def _request(caller: Caller, question: str) -> bytes:
    api, model = caller.chance.choice(list(wire.PATHS)), caller.chance.choice(("pool", "similar", "claude"))
    streams = "at length" in question or caller.chance.random() < 0.7
    body = json.dumps(wire.request(api, model, question, stream=streams))
    return (
        f"POST {wire.PATHS[api]} HTTP/1.1\r\nhost: 127.0.0.1\r\nx-api-key: {key_of(caller.tenant)}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}"
    ).encode()


@asynccontextmanager
async def _connection(caller: Caller) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    reader, writer = await asyncio.open_connection("127.0.0.1", caller.port)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    try:
        yield reader, writer
    finally:
        writer.transport.abort()
