"""The whole gateway's memory while ten times `cache.memory` goes through it, in replies of shifting sizes.

python -m benchmarks.gateway_memory [--memory-mb 64] [--no-persist]
"""

import argparse
import asyncio
import base64
import itertools
import random
import sys
import tempfile
from pathlib import Path

import aiohttp
import yaml
from aiohttp import web

from .overhead import proctree
from .overhead.machine import two_cores
from .overhead.processes import Command, free_port, spawned, wait_until_ready

TYPICAL_SIZES = (1000, 20_000, 4000, 500, 200_000, 2000, 50_000, 8000, 100_000, 3000)
CALLERS = 8
MB = 1 << 20


async def answer(request: web.Request) -> web.Response:
    text = base64.b64encode(random.randbytes((await request.json())["size"] * 3 // 4)).decode()
    return web.json_response({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})


async def write_phase(session: aiohttp.ClientSession, pid: int, typical: int, total: int) -> int:
    """Send replies of `total` bytes through the gateway, and return its peak resident memory."""
    numbers, peak = itertools.takewhile(lambda number: number * typical < total, itertools.count()), 0

    async def call_in_turn() -> None:
        for number in numbers:
            messages = [{"role": "user", "content": f"{typical} {number}"}]
            body = {"model": "main/m", "messages": messages, "size": int(typical * random.uniform(0.5, 1.5))}
            async with session.post("/v1/chat/completions", json=body, raise_for_status=True) as reply:
                await reply.read()

    calls = asyncio.gather(*(call_in_turn() for _ in range(CALLERS)))
    while not calls.done():
        await asyncio.wait([calls], timeout=0.1)
        peak = max(peak, proctree.resident_bytes(pid))
    await calls
    return peak


async def measure(limit: int, persist: bool, folder: Path) -> None:
    application = web.Application()
    application.router.add_post("/v1/chat/completions", answer)
    await (runner := web.AppRunner(application, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", upstream_port := free_port()).start()
    settings = {
        "listen": (port := free_port()),
        "data_dir": "state",
        "upstreams": {"main": {"url": f"http://127.0.0.1:{upstream_port}/v1"}},
        "cache": {"memory": limit, "persist": persist},
    }
    (folder / "warmgate.yaml").write_text(yaml.safe_dump(settings))
    with spawned(Command([sys.executable, "-m", "warmgate", "serve"]), two_cores()[1], folder) as child:
        wait_until_ready(child, port, "/readyz")
        idle = proctree.resident_bytes(child.process.pid)
        print(f"Idle: {idle / MB:.0f} MB. Limit: {limit / MB:.0f} MB.\n")
        print("| Typical reply | Peak RSS above idle, over the limit |\n| --- | --- |")
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
            for typical in TYPICAL_SIZES:
                peak = await write_phase(session, child.process.pid, typical, limit)
                print(f"| {typical:,} B | {(peak - idle) / limit:.2f} x |", flush=True)
    await runner.cleanup()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory-mb", type=int, default=64)
    parser.add_argument("--no-persist", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(options.memory_mb * MB, not options.no_persist, Path(scratch)))
