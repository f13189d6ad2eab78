"""The server finds the requests that h11 finds, or refuses. Where it takes more, `_LENIENCIES` says why."""

import random
import re

import h11

from fuzz.http_requests import RequestMaker
from fuzz.inputs import chance_of
from fuzz.serving import Request, serve
from fuzz.targets import http_server
from fuzz.wires import run

WORDS = http_server.WORDS
mutate = http_server.mutate


def seeds():
    rng = random.Random(1)
    return (b"".join(RequestMaker(rng).pipeline()) for _ in range(60))


def check(stream):
    run(compare(stream))


async def compare(stream):
    """A word for each request: `same`, `stricter`, `both refuse`, or the name of a leniency."""
    verdicts = []
    for ours in await serve([stream] if stream else [], chance_of(stream)):
        theirs, rest = _read_one(stream)
        if not isinstance(ours, Request):
            return [*verdicts, "stricter" if theirs else "both refuse"]
        verdict = "same"
        if theirs is None:
            verdict, stream = _respelled(stream)
            theirs, rest = _read_one(stream)
            assert theirs is not None, f"only we accept {stream!r}"
        _check_same(ours, theirs)
        verdicts.append(verdict)
        stream = rest
    if not verdicts or ours.keep_alive:
        assert _read_one(stream)[0] is None, f"we still wait for more of {stream!r}"
    return verdicts


# What llhttp takes and h11 does not, and the plain spelling. h11 must then find the very same request.
_LENIENCIES = {
    "empty lines first": (rb"\A[\r\n]+", b""),  # RFC 9112 2.2 asks for it
    "more spaces": (rb"\A(\S+) +(\S+) +", rb"\1 \2 "),  # RFC 9112 3 allows it
    "another protocol's name": (rb"\A(\S+ \S+) (?:RTSP|ICE)/", rb"\1 HTTP/"),  # httptools hides the name
    "many zeros": (
        rb"(?i)(\ncontent-length:[ \t]*|\n)0+(?=[0-9a-f]{20}[ \t;\r])",
        rb"\1",
    ),  # valid, but h11 reads at most 20 digits
}


def _respelled(stream):
    used = []
    for name, (pattern, plain) in _LENIENCIES.items():
        while _read_one(stream)[0] is None and stream != (stream := re.sub(pattern, plain, stream, count=1)):
            used.append(name)
    return used[-1] if used else None, stream


def _read_one(stream):
    connection, body = h11.Connection(h11.SERVER), b""
    connection.receive_data(stream)
    try:
        head = connection.next_event()
        if not isinstance(head, h11.Request):
            return None, b""
        while isinstance(event := connection.next_event(), h11.Data):
            body += event.data
    except h11.RemoteProtocolError:
        return None, b""
    if not isinstance(event, h11.EndOfMessage):
        return None, b""
    keep_alive = connection.their_state is not h11.MUST_CLOSE
    return Request(head.method, head.target, head.headers, body, keep_alive), connection.trailing_data[0]


def _check_same(ours, theirs):
    assert (ours.method, ours.body) == (theirs.method, theirs.body)
    assert theirs.keep_alive or not ours.keep_alive, "we read on after a request that asked to close"
    headers = {}
    for name, value in theirs.headers:
        headers[name] = b"%b, %b" % (headers[name], value) if name in headers else value
    target = theirs.target
    if absolute := re.fullmatch(rb"[A-Za-z]+://([^/?]*)/?(.*)", target):
        headers[b"host"], target = absolute[1], b"/" + absolute[2]
    assert ours.target.removesuffix(b"?") == target.removesuffix(b"?"), "target"
    for name in (headers.keys() | ours.headers.keys()) - {
        b"content-length",
        b"transfer-encoding",
        b"upgrade",
    }:
        assert ours.headers[name].replace(b", ", b",") == headers[name].replace(b", ", b",")
