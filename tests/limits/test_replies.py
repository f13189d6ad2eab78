"""What an upstream sends, at each limit and past it."""

import pytest

from tests.limits.edges import KB, MB, served_up_to, taken_up_to
from tests.limits.test_requests import compact, padded, translating
from tests.support.calling import HIT, MISS
from tests.support.samples import MESSAGES, ask, completion
from warmgate.core.errors import ApiError
from warmgate.dialects.sse import Framer


def answer_with(upstream, size):
    upstream.script = lambda turn: turn.reply(body)
    body = compact(padded(size, completion))
    return body


def test_head(gateway, upstream):
    def send(size):
        upstream.script = lambda turn: turn.reply(completion(), headers={"x": "a" * size})
        return gateway.post(ask(str(size)))

    assert send(127 * KB).status == 200
    assert send(MB).status == 502


@pytest.mark.parametrize(("size", "repeat"), [(16 * MB, HIT), (16 * MB + 1, MISS)], ids=["at", "past"])
def test_held_reply(start, upstream, size, repeat):
    gateway, body = start(cache={"max_entry": "20MB", "persist": False}), answer_with(upstream, size)
    replies = [gateway.post(ask()) for _ in range(2)]
    assert [(each.body == body, each.cache) for each in replies] == [(True, MISS), (True, repeat)]


def test_translated_reply(start, upstream):
    gateway = translating(start, upstream)

    def send(size):
        answer_with(upstream, size)
        return gateway.post(ask(str(size), max_tokens=9), MESSAGES)

    served_up_to(16 * MB, send, 502, "16 MB")


def test_event():
    taken_up_to(32 * MB, lambda size: Framer().feed(b"x" * size), ApiError, "32 MB")
