"""The server reads the same requests however their bytes are cut, answers in order, and keeps no memory."""

import random
import re

from fuzz.http_requests import RequestMaker
from fuzz.inputs import chance_of, pieces
from fuzz.serving import Request, serve
from fuzz.wires import run
from warmgate.http.request_reader import MAX_HEAD_BYTES

_LONG, _LONG_BYTES = b"<long>", 40_000  # a short input can so reach the limits
WORDS = (
    *(b"\r\n", b"\r\n\r\n", b"Content-Length: ", b"Transfer-Encoding: chunked\r\n", b"Connection: close\r\n"),
    *(b"Connection: upgrade\r\nUpgrade: h2c\r\n", b"Expect: 100-continue\r\n", b"/private", _LONG, _LONG * 2),
)


def seeds():
    rng = random.Random(0)
    for _ in range(30):
        yield b"".join(RequestMaker(rng).pipeline())
    head = b"POST /a HTTP/1.1\r\nHost: h\r\n%b\r\n\r\n"
    small = head % b"Content-Length: 2" + b"{}"
    yield small * 20
    yield small + (head % b"Content-Length: 280000" + _LONG * 7) * 2 + small
    yield head % b"Transfer-Encoding: chunked" + b"9c40\r\n<long>\r\n" * 11 + b"0\r\n\r\n"
    yield small + head % b"X-A: <long><long>" + small


def mutate(data, rng):
    requests = _by_request(data)
    others = RequestMaker(rng).pipeline() if rng.random() < 0.5 else rng.choices(requests, k=2)
    at = rng.randrange(len(requests) + 1)
    requests[at : at + rng.randrange(3)] = others
    return b"".join(requests)


def check(data):
    if data.count(_LONG) <= 16:
        run(_check(data, chance_of(data)))


async def _check(data, rng):
    stream = _lengthened(data)
    expected = await serve([stream], rng)  # no head is known in a first read, so llhttp reads them all
    for request in expected:
        if isinstance(request, Request):
            assert len(request.target) + sum(map(len, request.headers.values())) <= MAX_HEAD_BYTES
    requests = _by_request(data)
    halves = [half for each in requests for half in re.split(rb"(?<=\r\n\r\n)", each) if half]
    for reads in (map(_lengthened, requests), map(_lengthened, halves), pieces(stream, rng)):
        found = await serve(filter(None, reads), rng)
        if found[-1:] == [431]:  # one long read may pass what is not kept, such as a trailer
            assert len(stream) > MAX_HEAD_BYTES
            assert found[:-1] == expected[: len(found) - 1]
        else:
            assert found == expected
    await serve(pieces(stream[: rng.randrange(len(stream) + 1)], rng), rng, leaves=True)


def _lengthened(data):
    return data.replace(_LONG, b"x" * _LONG_BYTES)


def _by_request(stream):
    return [each for each in re.split(rb"(?=POST |GET )", stream) if each] or [b""]
