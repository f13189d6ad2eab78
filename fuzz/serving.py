"""Drives the server's side of one connection, with a handler that answers now, later or in a stream."""

import re
from types import SimpleNamespace
from typing import NamedTuple

from fuzz.wires import Wire, turns
from warmgate.core.body_budget import BodyBudget
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.errors import ApiError
from warmgate.http.outbox import Outbox
from warmgate.http.server_connection import ServerConnection

MAX_BODY = 400_000
_ROOM = 10 * MAX_BODY
_REPLY = re.compile(
    rb"(?:HTTP/1.1 100 Continue\r\n\r\n)?"
    rb"HTTP/1.1 \d+ [^\r]*\r\nturn: (\d+)\r\n(?:[^\r]+\r\n)*\r\n(?:0\r\n\r\n)?"
)


class Request(NamedTuple):
    method: bytes
    target: bytes
    headers: dict
    body: bytes
    keep_alive: bool


class _Handler:
    def __init__(self, rng):
        self.bodies = BodyBudget(MAX_BODY, _ROOM)
        self.seen, self.waiting = [], None
        self._rng = rng

    def screen(self, head):
        if head.path == b"/private":
            raise ApiError(401, "invalid_key", "No key.")

    def handle(self, exchange):
        head = exchange.head
        target = head.path + (b"?" + head.query if head.query else b"")
        headers = {name: value for name, value in head.headers.items() if name != b"content-length"}
        self._take(exchange, Request(head.method, target, headers, exchange.body, exchange.keep_alive))

    def refuse(self, exchange, error):
        assert error.status in (400, 401, 413, 417, 431)
        self._take(exchange, error.status)

    def answer(self):
        exchange, self.waiting = self.waiting, None
        if exchange is None:
            return
        headers = b"turn: %d\r\n" % (len(self.seen) - 1)
        if self._rng.random() < 0.7:
            exchange.respond(200, headers, b"")
        else:
            exchange.start(200, headers)
            exchange.end()

    def _take(self, exchange, outcome):
        assert self.waiting is None, "two requests are under way on one connection"
        self.seen.append(outcome)
        self.waiting = exchange
        if self._rng.random() < 0.6:
            self.answer()


async def serve(reads, rng, *, leaves=False):
    """Each request that reached the handler, and last the status of a refusal, if there was one."""
    handler = _Handler(rng)
    wire = Wire(ServerConnection(_site(handler)))
    for data in reads:
        if not wire.reading or rng.random() < 0.3:
            await _settle(wire, handler)
        if wire.is_closing():
            break
        assert wire.reading, "nothing is under way, yet nothing is read"
        if rng.random() < 0.1:
            wire.protocol.pause_writing()
            wire.protocol.data_received(data)
            wire.protocol.resume_writing()
        else:
            wire.protocol.data_received(data)
    if not leaves:
        await _settle(wire, handler)
        _check_replies(wire, handler.seen)
    wire.abort()
    await turns(2)
    handler.bodies.take(_ROOM)  # raises unless all was given back
    return handler.seen


def _site(handler):
    sweeper = Sweeper(Clock())
    return SimpleNamespace(
        handler=handler,
        sweeper=sweeper,
        outbox=Outbox(sweeper.turn),
        date_header=b"",
        admit=lambda connection: None,
        forget=lambda connection: None,
    )


async def _settle(wire, handler):
    before = None
    while before != (before := (len(handler.seen), len(wire.written))):
        handler.answer()
        await turns(2)


def _check_replies(wire, seen):
    assert [int(turn) for turn in _REPLY.findall(wire.written)] == list(range(len(seen)))
    assert _REPLY.sub(b"", wire.written) in (b"", b"HTTP/1.1 100 Continue\r\n\r\n")
    stays_open = [isinstance(each, Request) and each.keep_alive for each in seen]
    assert all(stays_open[:-1])
    assert wire.has_ended != all(stays_open)
