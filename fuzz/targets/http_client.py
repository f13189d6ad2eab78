"""An upstream's reply is the same however it is cut or spliced, reaches only its own call, and ends once."""

import gzip
import re
from types import SimpleNamespace

from fuzz.inputs import chance_of, pieces
from fuzz.wires import Wire, run, turns
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.splice import Splice
from warmgate.http.client_connection import ClientConnection
from warmgate.http.direct_transport import DirectTransport
from warmgate.http.transfer import Peer

WORDS = (
    *(b"\r\n", b"\r\n\r\n", b"0\r\n\r\n", b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 100 Continue\r\n\r\n", b"204"),
    *(b"Content-Length: 2\r\n", b"Transfer-Encoding: chunked\r\n", b"Content-Encoding: gzip\r\n"),
    *(b"Connection: close\r\n", b"Connection: upgrade\r\nUpgrade: h2c\r\n"),
)
_NEXT_REPLY = (b"HTTP/1.1 201 Created\r\ntransfer-encoding: chunked\r\n\r\n", b"4\r\nmine\r\n", b"0\r\n\r\n")
_NEXT_OUTCOME = ("hde", (201, {b"transfer-encoding": b"chunked"}), b"mine")


def seeds():
    packed = gzip.compress(b"data: 1\n\n" * 30_000, mtime=0)
    events = b"9\r\ndata: 1\n\n\r\n" * 5 + b"10\r\n\r\n3\r\na\n\n\r\n0\r\n\r\na\r\n" + b"3\r\nb\n\n\r\n" * 3
    replies = (
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + events + b"0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1;a=b\r\nx\r\n0\r\nA: b\r\n\r\n",
        b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: %d\r\n\r\n%b" % (len(packed), packed),
        b"HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
        b"HTTP/1.1 110 Odd\r\nContent-Length: 2\r\n\r\n{}HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.0 500 Failed\r\n\r\nuntil the end",
    )
    return (*replies, *(reply + replies[0] for reply in replies))


def check(data):
    run(_check(data, chance_of(data)))


async def _check(stream, rng):
    whole = await _two_calls([stream], rng)
    lines = stream.splitlines(keepends=True)
    chunks = re.split(rb"(?<=\r\n)(?=[0-9a-fA-F]+\r\n)", stream)
    for reads in (lines, chunks, pieces(stream, rng)):
        found = await _two_calls(reads, rng)
        assert found == whole or found[0][-1] == whole[0][-1] == "f"


async def _two_calls(reads, rng):
    upstream = _Upstream()
    first = _Call(upstream, rng)
    await first.receive(reads)
    if not first.has_ended:
        upstream.wire.close()
        await first.settle()
    second = _Call(upstream, rng)
    await second.receive(_NEXT_REPLY)
    assert second.outcome() == _NEXT_OUTCOME
    await upstream.close()
    assert not upstream.sweeper.watched
    return first.outcome()


class _Upstream(DirectTransport):
    def __init__(self):
        super().__init__(Peer("fuzzed", "", 0, b"h", None, 1, 1, 1), Sweeper(Clock()))

    async def open_connection(self):
        self.wire = Wire(ClientConnection(self))
        return self.wire.protocol


class _Call:
    """A receiver that sometimes asks for a pause, or offers a splice."""

    def __init__(self, upstream, rng):
        self._upstream, self._rng = upstream, rng
        self._events, self._head, self._body = "", None, bytearray()
        self._spliced = []
        self._transfer = upstream.send(b"POST", b"/", b"", b"{}", self)

    @property
    def has_ended(self):
        return self._events.endswith(("e", "f"))

    async def receive(self, reads):
        await turns(3)
        wire = self._upstream.wire
        for data in filter(None, reads):
            if not wire.reading:
                await self.settle()
            if not wire.is_closing():
                assert wire.reading
                wire.protocol.data_received(data)
        await self.settle()

    async def settle(self):
        quiet = 0
        while quiet < 4 and not self.has_ended:
            before = len(self._events)
            self._transfer.resume()
            await turns(1 if self._upstream.wire.reading else 8)
            quiet = quiet + 1 if before == len(self._events) else 0

    def outcome(self):
        assert re.fullmatch("hd*[ef]|f", self._events), self._events
        assert not self._spliced
        return re.sub("d+", "d", self._events), self._head, bytes(self._body)

    def on_head(self, status, headers):
        assert 200 <= status < 1000
        self._events += "h"
        self._head = status, dict(headers)

    def _on_spliced(self, events):
        written, self._spliced[:] = self._spliced[:], []
        contents = [read.partition(b"\r\n")[2][:-2] for read in written]
        assert written == [b"%x\r\n%b\r\n" % (len(each), each) for each in contents]
        assert events == b"".join(contents)
        self._events += "d"
        self._body += events

    def on_data(self, chunk):
        assert chunk
        assert not self._spliced, "it overtook events that went to the caller before it"
        if self._events == "h" and self._rng.random() < 0.7:
            caller = SimpleNamespace(congested=False, write=self._spliced.append, is_closing=lambda: False)
            self._transfer.offer(Splice(caller, caller, self._on_spliced, self._rng.choice((b"", b"b"))))
        self._events += "d"
        self._body += chunk
        if self._rng.random() < 0.2:
            self._transfer.pause()

    def on_end(self):
        self._events += "e"

    def on_failure(self, error):
        assert error.status == 502
        self._events += "f"
