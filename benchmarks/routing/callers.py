"""Callers, who send on schedule whether or not earlier calls have been answered, and never retry."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from random import Random

import aiohttp
import msgspec

from ..overhead.calls import HEADER_SETS
from ..overhead.cases import Api
from .prompts import Prompts

_OPEN_CONVERSATIONS = 30
_TURNS = 4


@dataclass(frozen=True)
class Order:
    at: float  # seconds after the start
    body: bytes


@dataclass
class Outcome:
    """Moments are those of time.monotonic."""

    due_at: float
    sent_at: float
    first_token_at: float | None = None
    ended_at: float = math.nan
    opening: str = ""  # the first content
    error: str | None = None

    @property
    def seconds(self) -> float:
        return self.ended_at - self.sent_at

    @property
    def first_token_seconds(self) -> float:
        return (self.first_token_at or math.nan) - self.sent_at

    @property
    def replica_port(self) -> int | None:
        return int(self.opening.split()[0]) if self.opening else None

    @property
    def replica_seconds(self) -> float:
        """A simulated replica's time to first token, by its own clock."""
        return float(self.opening.split()[1])


class BadReplyError(Exception):
    pass


def open_session(port: int, patience: float) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        f"http://127.0.0.1:{port}",
        headers=HEADER_SETS["minimal"],
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=patience, ceil_threshold=math.inf),
    )


async def play(port: int, orders: Iterable[Order], patience: float, outcomes: list[Outcome]) -> None:
    """Each outcome is appended as its call ends."""

    async def record(body: bytes, due_at: float) -> None:
        outcomes.append(await call(session, body, due_at))

    async with open_session(port, patience) as session, asyncio.TaskGroup() as calls:
        began = time.monotonic()
        for order in orders:
            await asyncio.sleep(began + order.at - time.monotonic())
            calls.create_task(record(order.body, began + order.at))
            await asyncio.sleep(0)  # it leaves before the next body is rendered


async def call(session: aiohttp.ClientSession, body: bytes, due_at: float) -> Outcome:
    outcome = Outcome(due_at, time.monotonic())
    try:
        async with session.post(Api.CHAT.value, data=aiohttp.BytesPayload(body)) as response:
            await _read(response, outcome)
    except TimeoutError:
        outcome.error = "timed out"
    except BadReplyError as error:
        outcome.error = str(error)
    except (aiohttp.ClientError, msgspec.DecodeError) as error:
        outcome.error = type(error).__name__
    outcome.ended_at = time.monotonic()
    return outcome


async def _read(response: aiohttp.ClientResponse, outcome: Outcome) -> None:
    if response.status != 200:
        raise BadReplyError(f"status {response.status}")
    if response.content_type != "text/event-stream":
        _note(await response.read(), "message", outcome)
        return
    done = False
    async for line in response.content:
        if line.startswith(b"data:") and not (done := line[5:].strip() == b"[DONE]"):
            _note(line[5:], "delta", outcome)
    if not done or outcome.first_token_at is None:
        raise BadReplyError("stream cut short")


def _note(data: bytes, part: str, outcome: Outcome) -> None:
    document = msgspec.json.decode(data)
    if "error" in document:
        raise BadReplyError("error event")
    for choice in document["choices"]:
        if outcome.first_token_at is None and (text := choice[part].get("content")):
            outcome.first_token_at, outcome.opening = time.monotonic(), text


def steady_orders(per_second: float, output_tokens: int, streamed_share: float) -> Iterator[Order]:
    """Without end: Poisson arrivals from short conversations that share a system prompt."""
    random, prompts, new_blocks = Random(0), Prompts(), count(1)
    conversations = [[0] for _ in range(_OPEN_CONVERSATIONS)]
    at = 0.0
    while True:
        at += random.expovariate(per_second)
        blocks = random.choice(conversations)
        if len(blocks) > _TURNS:
            del blocks[1:]
        blocks.append(next(new_blocks))
        yield Order(at, prompts.body(blocks, output_tokens, stream=random.random() < streamed_share))


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * share) - 1] if values else math.nan
