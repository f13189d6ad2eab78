"""Long conversations, in shuffled order, against two real model servers.

The assistant's earlier turns are scripted, so every contender sends the same prompts, to empty servers.
Each server has a slot for every conversation, so round robin loses nothing to eviction.
"""

import asyncio
import time
from argparse import Namespace
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random
from statistics import fmean

import msgspec
import uvloop

from ..eviction.table import print_heading, print_row
from ..overhead import client
from ..overhead.calls import HEADER_SETS, Call
from ..overhead.cases import Api
from ..overhead.checks import require
from ..overhead.contenders.warmgate import WarmgatePool
from ..overhead.prose import passage
from ..overhead.testbed import Bench, empty_bench
from . import ollama, prompts
from .callers import Outcome, call, open_session, percentile
from .tables import error_summary

_CONTENDERS = (
    WarmgatePool("auto", ollama.MODEL),
    WarmgatePool("round-robin", ollama.MODEL, strategy="weighted"),
)
_CALLERS = 2
_DOCUMENT_CHARACTERS = 2000
_MESSAGE_CHARACTERS = 150
_OUTPUT_TOKENS = 8
_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Turn:
    conversation: int
    number: int
    body: bytes


def run(options: Namespace) -> None:
    turns = shuffled_turns(options.conversations, options.turns)
    print(
        f"Two Ollama servers of one thread each; {options.conversations} conversations of "
        f"{options.turns} turns, each about a document of {_DOCUMENT_CHARACTERS:,} characters; "
        f"{_CALLERS} callers. Times to first token are in seconds.\n"
    )
    print_heading(
        "", "mean", "p50", "p95", "mean of first turns", "mean of later turns", "whole run", "errors"
    )
    with empty_bench(options.peers_dir, 2) as bench:
        ollama.create_model(bench)
        for contender in _CONTENDERS:
            print_row(contender.name, *_cells(_measure(bench, contender, turns, options.conversations)))


def shuffled_turns(conversations: int, turns: int) -> list[Turn]:
    random = Random(0)
    speakers = list(range(conversations)) * turns
    random.shuffle(speakers)
    histories: dict[int, list[dict[str, str]]] = defaultdict(list)
    shuffled = []
    for conversation in speakers:
        history = histories[conversation]
        if history:
            history.append({"role": "assistant", "content": passage(random, _MESSAGE_CHARACTERS)})
        text = passage(random, _MESSAGE_CHARACTERS if history else _DOCUMENT_CHARACTERS)
        history.append({"role": "user", "content": f"{text}\nWhat should I check next?"})
        shuffled.append(Turn(conversation, len(history) // 2, _body(prompts.MODEL, history)))
    return shuffled


def _body(model: str, messages: list[dict[str, str]]) -> bytes:
    settings = {"stream": True, "max_tokens": _OUTPUT_TOKENS, "temperature": 0.2}
    return msgspec.json.encode({"model": model, "messages": messages, **settings})


def _measure(bench: Bench, contender: WarmgatePool, turns: list[Turn], slots: int) -> dict[Turn, Outcome]:
    with ExitStack() as running:
        for port, core in zip(bench.upstream_ports, (bench.load_core, bench.contender_core), strict=True):
            running.enter_context(ollama.running_server(bench, port, core, slots))
            _load_model(port)
        gateway = running.enter_context(bench.started(contender))
        return uvloop.run(_converse(gateway.port, turns))


def _load_model(port: int) -> None:
    greeting = _body(ollama.MODEL, [{"role": "user", "content": "Hello."}])
    reply = client.send(port, Call(Api.CHAT.value, HEADER_SETS["minimal"], greeting))
    require(reply.status == 200, f"Ollama could not load the model: {reply.body[:200]!r}")


async def _converse(port: int, turns: list[Turn]) -> dict[Turn, Outcome]:
    outcomes: dict[Turn, Outcome] = {}
    waiting = iter(turns)
    floors: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def caller() -> None:
        for turn in waiting:
            async with floors[turn.conversation]:  # a turn follows the answer to the one before
                outcomes[turn] = await call(session, turn.body, time.monotonic())

    async with open_session(port, _PATIENCE_SECONDS) as session:
        await asyncio.gather(*(caller() for _ in range(_CALLERS)))
    return outcomes


def _cells(outcomes: dict[Turn, Outcome]) -> list[str]:
    waits = {turn: each.first_token_seconds for turn, each in outcomes.items() if each.error is None}
    first = [wait for turn, wait in waits.items() if turn.number == 0]
    later = [wait for turn, wait in waits.items() if turn.number > 0]
    require(bool(first and later), f"too little was answered; errors: {error_summary(outcomes.values())}")
    both = first + later
    whole = max(each.ended_at for each in outcomes.values()) - min(each.sent_at for each in outcomes.values())
    figures = (fmean(both), percentile(both, 0.5), percentile(both, 0.95), fmean(first), fmean(later), whole)
    return [*(f"{figure:.2f}" for figure in figures), error_summary(outcomes.values())]
