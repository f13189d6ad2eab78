"""Thousands of streams held open at once, in rounds, so that a later round shows what an earlier one left."""

import asyncio
import resource
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import uvloop

from ..overhead import client, proctree
from ..overhead.errors import InvalidRunError, UnavailableError
from . import answers, rig, wire
from .line import KEY, Line

_ROUNDS = 3
_OPENING_AT_ONCE = 200
_SPARE_DESCRIPTORS = 350
_POOLED = 1024  # idle upstream connections that the gateway may keep
_LIMIT_SECONDS = 300


def run(folder: Path, count: int, seconds: float) -> list[str]:
    # A stream takes two of the gateway's descriptors, or one if it shares another's upstream call.
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    distinct = min(count, limit - count - _SPARE_DESCRIPTORS)
    if distinct < count / 2:
        raise UnavailableError(f"{count} streams need `ulimit -Hn` of {2 * count + _SPARE_DESCRIPTORS}")
    print(f"{count:,} streams over {distinct:,} upstream calls, with {limit:,} descriptors allowed.\n")
    with rig.running_upstream(folder, "quick_upstream") as upstream:
        settings = rig.plain_settings(upstream, KEY, {"held": {}, "0": {}})
        settings |= {"cache": {"memory": "8MB", "disk": "8MB"}}
        with rig.running_gateway(folder, settings) as gateway:
            return uvloop.run(_rounds(gateway, upstream, count, distinct, seconds)) + gateway.faults()


async def _rounds(
    gateway: rig.Gateway, upstream: int, count: int, distinct: int, seconds: float
) -> list[str]:
    idle_hits = await _time_hits(gateway.port, 1)
    idle, faults, peaks = gateway.sample(), [], []
    print(
        f"Idle: {idle.megabytes} MB, {idle.descriptors} descriptors; a hit takes {_summary(idle_hits)} ms.\n"
    )
    print(
        "| Round | Opened in, s | MB open | KB a stream | CPU while held | Hit p50 / p99, ms | Whole ", end=""
    )
    print("| Ended in, s | MB after | Descriptors | Tasks | Objects |")
    for number in range(_ROUNDS):
        orders = [number * count + stream % distinct for stream in range(count)]
        async with asyncio.timeout(_LIMIT_SECONDS + seconds):
            peak, whole = await _round(gateway, upstream, orders, seconds, idle)
        after = await gateway.settled(idle.descriptors + _POOLED)
        print(f"{after.megabytes} | {after.descriptors} | {after.tasks} | {after.objects} |")
        peaks.append(peak)
        faults += [f"{count - whole} streams did not end whole"] * (whole < count)
        faults += ["descriptors were not released"] * (after.descriptors > idle.descriptors + _POOLED)
    return faults + ["memory grew from round to round"] * (peaks[-1] > 1.1 * peaks[-2])


async def _round(
    gateway: rig.Gateway, upstream: int, orders: list[int], seconds: float, idle: rig.Sample
) -> tuple[float, int]:
    with ExitStack() as closing:
        began = time.monotonic()
        streams = await _open(gateway.port, orders, closing)
        opened_in, cpu_before = time.monotonic() - began, proctree.cpu_seconds(gateway.pid)
        hits = await _time_hits(gateway.port, seconds)
        cpu, peak = (proctree.cpu_seconds(gateway.pid) - cpu_before) / seconds, gateway.sample().megabytes
        were_open = [not ended.done() for _, ended in streams]
        began = time.monotonic()
        client.get(upstream, "/release")
        await asyncio.wait([ended for _, ended in streams])
        ended_in = time.monotonic() - began
    whole = sum(
        was_open
        and ended.result() == 200
        and wire.text_of_stream(line.body.decode()) == (answers.answer({order}, order), "well")
        for order, was_open, (line, ended) in zip(orders, were_open, streams, strict=True)
    )
    each = (peak - idle.megabytes) * 1024 / len(orders)
    figures = (
        f"{opened_in:.1f} | {peak} | {each:.1f} | {cpu:.0%} | {_summary(hits)} | {whole} | {ended_in:.1f}"
    )
    print(f"| {orders[0] // len(orders) + 1} | {figures} | ", end="")
    return peak, whole


async def _open(port: int, orders: list[int], closing: ExitStack) -> list[tuple[Line, asyncio.Future[int]]]:
    streams = []
    for number, order in enumerate(orders):
        line = await Line.to(port)
        closing.callback(line.close)
        streams.append((line, line.ask("chat", "held", order, stream=True)))
        if number >= _OPENING_AT_ONCE:
            await streams[number - _OPENING_AT_ONCE][0].began.wait()
    for line, _ in streams:
        await line.began.wait()
    return streams


async def _time_hits(port: int, seconds: float) -> list[float]:
    line, times = await Line.to(port), []
    await line.ask("chat", "0", 1)
    deadline = time.monotonic() + seconds
    while not times or time.monotonic() < deadline:
        await asyncio.sleep(0.005)
        began = time.monotonic()
        if await line.ask("chat", "0", 1) != 200 or b"hit" not in line.headers[b"cache-status"]:
            raise InvalidRunError(f"a repeat was not a hit: {line.headers}")
        times.append(time.monotonic() - began)
    line.close()
    return sorted(times)


def _summary(times: list[float]) -> str:
    return f"{median(times) * 1000:.1f} / {times[len(times) * 99 // 100] * 1000:.1f}"
