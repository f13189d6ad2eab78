import asyncio
import threading

import pytest

from warmgate.core.errors import ApiError
from warmgate.engines.workers import Workers


def held(gate, started, name):
    started.append(name)
    gate.wait()
    yield name


async def gather(pieces):
    return [piece async for piece in pieces]


async def test_a_full_queue_refuses_and_a_caller_who_leaves_is_never_started():
    workers, gate, started = Workers(running=1, waiting=1), threading.Event(), []
    running = asyncio.create_task(gather(workers.run(held(gate, started, "running"))))
    leaving = asyncio.create_task(gather(workers.run(held(gate, started, "leaving"))))
    await asyncio.sleep(0)
    try:
        with pytest.raises(ApiError, match="queue is full"):
            await gather(workers.run(held(gate, started, "refused")))
        leaving.cancel()
        await asyncio.wait([leaving])
    finally:
        gate.set()
    assert await gather(workers.run(held(gate, started, "later"))) == ["later"]
    assert await running == ["running"]
    assert started == ["running", "later"]
