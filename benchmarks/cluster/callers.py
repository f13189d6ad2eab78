"""Timed calls to the nodes of a cluster."""

import time
from dataclasses import dataclass
from statistics import quantiles

from aiohttp import ClientSession

from ..overhead.calls import Call, call_for
from ..overhead.cases import CASES
from ..overhead.testbed import Server


@dataclass(frozen=True)
class Outcome:
    status: int
    is_hit: bool
    began: float
    ended: float

    @property
    def milliseconds(self) -> float:
        return (self.ended - self.began) * 1000


def call_named(name: str) -> Call:
    return call_for(next(case for case in CASES if case.name == name), "minimal")


async def ask(session: ClientSession, node: Server, call: Call, due: float | None = None) -> Outcome:
    """Its time counts from when it was `due`."""
    began = time.monotonic() if due is None else due
    url = f"http://127.0.0.1:{node.port}{call.path}"
    async with session.post(url, data=call.body, headers=call.headers) as reply:
        await reply.read()
    return Outcome(reply.status, "; hit" in reply.headers.get("cache-status", ""), began, time.monotonic())


def p99(values: list[float]) -> float:
    return quantiles(values, n=100, method="inclusive")[98]
