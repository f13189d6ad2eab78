"""Whatever frames come, each HTTP/2 reply is its own stream's, and an open connection still serves."""

import random
from collections import defaultdict
from types import SimpleNamespace
from unittest import TestCase

from h2.connection import H2Connection
from hypercorn.asyncio.worker_context import WorkerContext
from hyperframe import frame as frames

from fuzz.inputs import chance_of, pieces
from fuzz.wires import Wire, run, turns
from warmgate.core.body_budget import BodyBudget
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.config.schema import Config
from warmgate.http.asgi_exchange import serve_asgi
from warmgate.http.multiplexed.http2 import Http2Connection
from warmgate.http.multiplexed.server import _hypercorn_config

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frames.SettingsFrame().serialize()
_ROOM, _WINDOW = 10**6, frames.SettingsFrame.INITIAL_WINDOW_SIZE
_ODD_FIELDS = (
    *({":method": each} for each in ("HEAD", "CONNECT", "get", "")),
    *({":path": each} for each in ("*", "/a b", "/é", "")),
    *({"content-length": each} for each in ("0", "5", "x")),
    *({"x-a": "a\r\nb: c"}, {"x:a": "b"}, {"host": "g"}, {":protocol": "websocket"}, {"te": "trailers"}),
)


def seeds():
    """Two bytes are a step: which frame or event, and its details."""
    rng = random.Random(0)
    return (bytes(rng.randrange(128) for _ in range(2 * steps)) for steps in range(2, 22))


def check(data):
    with TestCase().assertNoLogs("warmgate", "ERROR"):
        run(_check(data[:120], chance_of(data)))


async def _check(data, rng):
    site, script = _Site(), _Script()
    wire = Wire(SimpleNamespace(connection_made=lambda _: None))
    connection = Http2Connection(site, wire)
    connection.begin(_PREFACE)
    for kind, detail in zip(data[::2], data[1::2], strict=False):
        if kind % 16 < 11:
            script.add(kind % 16, detail)
        elif kind % 16 < 15:
            await _send(script, wire, rng, detail % 8)
        else:
            site.answer_one(detail)
    last = script.add_last_request()
    await _send(script, wire, rng, 40 + 2 * len(data))
    replies = _replies(wire.written)
    assert all((b"%d;" % number * (len(body) + 1)).startswith(body) for number, body in replies.items())
    assert wire.is_closing() or replies[last], "the connection is open, but serves no more"
    wire.abort()
    await turns(6)
    assert site.streams_under_way == 0
    assert all(each.done for each in site.waiting)
    site.bodies.take(_ROOM)


async def _send(script, wire, rng, wait):
    for data in pieces(script.take(), rng):
        if not wire.is_closing():
            wire.protocol.data_received(data)
    await turns(wait)


def _replies(written):
    found, rest = defaultdict(bytes), memoryview(written)
    while rest:
        frame, size = frames.Frame.parse_frame_header(rest[:9])
        if isinstance(frame, frames.DataFrame):
            found[frame.stream_id] += rest[9 : 9 + size]
        rest = rest[9 + size :]
    return found


class _Script:
    def __init__(self):
        self._encode, self._unsent, self._opened = H2Connection().encoder.encode, [], []

    def add(self, kind, detail):
        ends = ["END_STREAM"] * (detail & 1)
        if kind < 3 or not self._opened:
            odd = _ODD_FIELDS[detail // 2 % len(_ODD_FIELDS)] if detail >= 128 else {}
            self._open({"x-reply": str(detail // 2 % 5)} | odd, ends)
            return
        stream = self._opened[-1 - detail // 2 % min(3, len(self._opened))]
        match kind:
            case 3 | 4:
                self._unsent += [frames.DataFrame(stream, b"x" * 16_000)] * (17 if detail > 240 else 0)
                self._unsent.append(frames.DataFrame(stream, b"hello", flags=ends))
            case 5 | 6:
                self._unsent.append(frames.RstStreamFrame(stream, 8))
            case 7:
                self._unsent.append(frames.WindowUpdateFrame(stream * (detail & 1), 1 << detail % 20))
            case 8:
                self._unsent.append(frames.SettingsFrame(settings={_WINDOW: (0, 1, 70_000)[detail % 3]}))
            case 9:
                self._unsent.append(frames.PriorityFrame(stream + 2 * (detail & 1), depends_on=detail // 16))
            case 10 if detail < 250:
                self._unsent.append(self._headers(stream, {"trailer": "a"}, ["END_STREAM"]))
            case _:
                self._unsent.append(frames.GoAwayFrame())

    def add_last_request(self):
        self._unsent.append(frames.WindowUpdateFrame(0, 10**8))
        self._unsent.append(frames.SettingsFrame(settings={_WINDOW: 70_000}))
        self._open({"x-reply": "0"}, ["END_STREAM"])
        return self._opened[-1]

    def take(self):
        unsent, self._unsent = self._unsent, []
        return b"".join(each.serialize() for each in unsent)

    def _open(self, fields, ends):
        self._opened.append(stream := 2 * len(self._opened) + 1)
        usual = {":method": "POST", ":scheme": "http", ":authority": "h", ":path": f"/{stream}"}
        self._unsent.append(self._headers(stream, usual | fields, ends))

    def _headers(self, stream, fields, ends):
        return frames.HeadersFrame(stream, self._encode(fields), flags=["END_HEADERS", *ends])


class _Site:
    """The server and its handler. A reply repeats the number of its stream."""

    def __init__(self):
        self.config, self.sweeper, self.bodies = Config(), Sweeper(Clock()), BodyBudget(_ROOM, _ROOM)
        self.hypercorn, self.context = _hypercorn_config(), WorkerContext(None)
        self.streams_under_way, self.waiting = 0, []

    async def application(self, scope, receive, send):
        await serve_asgi(self, scope, receive, send)

    def unseat(self, streams):
        pass

    def screen(self, head):
        for name, value in head.headers.items():  # they go on in HTTP/1.1
            assert not set(name) & set(b":\r\n\0 ")
            assert not set(value) & set(b"\r\n\0")

    def handle(self, exchange):
        mark, way = exchange.head.path[1:] + b";", int(exchange.head.headers[b"x-reply"])
        if way < 2:
            exchange.respond(200, b"", mark * (40_000 if way else 1))
        else:
            exchange.start(200, b"")
            exchange.write(mark * (40_000 if way == 2 else 1))
            self.waiting.append(exchange)

    def refuse(self, exchange, error):
        exchange.respond(error.status, b"", b"")

    def answer_one(self, detail):
        if self.waiting:
            exchange = self.waiting.pop(detail // 2 % len(self.waiting))
            (exchange.abort if detail & 1 else exchange.end)()
