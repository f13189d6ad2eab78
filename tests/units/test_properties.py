"""Seeded comparisons of the fast paths with plain ways to get the same result."""

import gzip
import json
import random
import re
from itertools import pairwise

import pytest

from warmgate.cache.chains import prefix_chain, request_chain
from warmgate.core.body_budget import BodyBudget
from warmgate.core.codings import Inflater
from warmgate.core.envelope import MAX_DEPTH, Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.sse import Framer, event_data
from warmgate.http.request_reader import RequestReader

AWKWARD = ["a", " ", "你", "🙂", '"', "\\", "[", "]", "{", "},", "\n", "data: ", "u0041", '"role"']


@pytest.fixture(params=range(4))
def rng(request):
    return random.Random(request.param)


def pieces(rng, data, most):
    cuts = sorted({0, len(data), *(rng.randrange(len(data) + 1) for _ in range(rng.randrange(most)))})
    return [data[start:end] for start, end in pairwise(cuts)]


def text(rng, longest=12):
    return "".join(rng.choices(AWKWARD, k=rng.randrange(longest)))


def value(rng, depth=3):
    kind = rng.randrange(5 if depth else 3)
    if kind < 3:
        return (text(rng), rng.randrange(9), None)[kind]
    items = [value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if kind == 3 else {text(rng): item for item in items}


def test_spelling_never_changes_the_canonical_form_and_content_always_does(rng):
    seen = {}
    for _ in range(300):
        body = {name: value(rng) for name in rng.sample("abcd", rng.randrange(1, 4))}
        shuffled = dict(rng.sample(list(body.items()), len(body)))
        styles = ({"separators": (",", ":")}, {}, {"indent": 2}, {"ensure_ascii": False})
        (form,) = {
            Envelope(json.dumps(each, **s).encode()).canonical(())
            for each in (body, shuffled)
            for s in styles
        }
        assert json.loads(form) == body == seen.setdefault(form, body)


def test_depth_is_measured_outside_strings(rng):
    for _ in range(40):
        depth, body = MAX_DEPTH + rng.randrange(-2, 3), text(rng)
        for _ in range(depth - 1):
            body = [text(rng), body] if rng.random() < 0.5 else {text(rng): body}
        written = json.dumps({"x": body}).encode()
        if depth > MAX_DEPTH:
            with pytest.raises(ApiError, match="nested"):
                Envelope(written)
        else:
            assert Envelope(written).body() == written


def test_a_chain_starts_with_the_chain_of_any_prefix_however_it_is_written(rng):
    for _ in range(30):
        length = rng.choice((20, 2000, 9000))
        blocks = lambda: [{"type": "text", "text": text(rng, length)} for _ in range(rng.randrange(3))]  # noqa: B023, E731
        messages = [{"role": "user", "content": blocks()} for _ in range(rng.randrange(1, 60))]
        written = json.dumps(
            {"messages": messages}, ensure_ascii=rng.random() < 0.5, sort_keys=rng.random() < 0.5
        )
        chain = request_chain(Envelope(written.encode()).fields)
        if length < 9000:
            assert chain == prefix_chain(messages)
        assert chain.startswith(prefix_chain(messages[: rng.randrange(4)]))


def plain_event_data(stream):
    found, data = [], []
    for line in re.split(rb"\r\n|\r|\n", stream):
        if line.startswith(b"data:"):
            data.append(line[5:].removeprefix(b" "))
        elif not line:
            found += [b"\n".join(data)] if any(data) else []
            data = []
    return found


def test_events_are_the_same_however_a_stream_is_split(rng):
    lines = [b"data: {}", b"data: data: x", b"data:y", b"data: ", b"event: e", b": note", b"id: 1"]
    for _ in range(400):
        newline = rng.choice((b"\n", b"\n", b"\r\n", b"\r"))
        events = [rng.choices(lines, k=rng.randrange(1, 4)) for _ in range(rng.randrange(1, 6))]
        stream = b"".join(newline.join([*event, b"", b""]) for event in events)
        framer = Framer()
        blocks = [framer.feed(piece) for piece in pieces(rng, stream, 8)]
        assert b"".join(blocks) == stream
        assert [data for block in blocks for data in event_data(block)] == plain_event_data(stream)


def test_inflating_in_steps_gives_the_whole(rng):
    members = [rng.randbytes(rng.randrange(50)) * rng.randrange(40_000) for _ in range(3)]
    inflater, output = Inflater(), b""
    for piece in pieces(rng, b"".join(map(gzip.compress, members)), 30):
        inflater.feed(piece)
        while inflater.has_work:
            output += inflater.step()
    assert (output, inflater.complete) == (b"".join(members), True)


def read_requests(chunks):
    reader, found = RequestReader(None, True, BodyBudget(1000, 1000), lambda head: None), []
    for chunk in chunks:
        if not reader.stopped and (whole := reader.feed(chunk)):
            found.append(whole)
        found += reader.ready
        reader.ready.clear()
    return [
        each.refusal.status if each.refusal else (each.head.path, each.head.headers[b"x-key"], each.body)
        for each in found
    ]


def test_a_known_head_frames_requests_exactly_as_the_parser_does(rng):
    def request():
        body = rng.choice((b"", b"{}", b"x" * 50, b"POST /a HTTP/1.1\r\n\r\n"))
        odd = (
            b"1001",
            b"-1",
            b"+2",
            b"0%d" % len(body),
            b"2, 2",
            b"",
            b"2\r\nContent-Length: 3",
            b"%d " % len(body),
        )
        length = rng.choice(odd) if rng.random() < 0.05 else b"%d" % len(body)
        path, key = rng.choices((b"/a", b"/b"), (9, 1))[0], rng.choices((b"1", b"2"), (9, 1))[0]
        junk = rng.choices((b"", b"\r\n", b"PO"), (40, 1, 1))[0]
        return b"POST %b HTTP/1.1\r\nHost: h\r\nContent-Length: %b\r\nX-Key: %b\r\n\r\n%b%b" % (
            path,
            length,
            key,
            body,
            junk,
        )

    for _ in range(300):
        requests = [request() for _ in range(10)]
        in_one_read = read_requests([b"".join(requests)])  # in which no head is known yet
        assert read_requests([piece for each in requests for piece in pieces(rng, each, 3)]) == in_one_read


@pytest.mark.parametrize("shift", range(4))
def test_a_long_body_is_checked_as_utf_8_across_its_pieces(shift):
    body = b'{"input":"%b%b"}' % (b"a" * shift, "😀".encode() * 140_000)
    assert Envelope(body).body() == body
    with pytest.raises(ApiError, match=f"not UTF-8 .byte {len(body) - 6}"):
        Envelope(body[:-3] + b'"}')
