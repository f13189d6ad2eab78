"""A request near the limits costs no more than its size, and is translated off the event loop."""

import threading

import pytest

from tests.limits.edges import MB
from tests.support.samples import MESSAGES, completion
from warmgate.dialects.token_counts import estimate_input
from warmgate.pipeline import wordings

FORMAT = {"format": {"type": "json_schema", "schema": {"type": "object"}}}


def test_token_ids_are_estimated_in_one_pass():
    looks_back = []

    class Watched(bytes):
        def rfind(self, *arguments):
            looks_back.append(arguments)
            return super().rfind(*arguments)

    body = Watched(b'{"model":"m","input":[%b0]}' % (b"0," * MB))
    assert estimate_input(body) == len(body) // 4
    assert len(looks_back) <= 1


@pytest.fixture
def threads(monkeypatch):
    """Those on which a request has been written in another API."""
    found = []

    def noting(*arguments, write=wordings.write_request):
        found.append(threading.current_thread())
        return write(*arguments)

    monkeypatch.setattr(wordings, "write_request", noting)
    return found


@pytest.fixture
def gateway(start, upstream, new_upstream):
    failing = new_upstream()
    failing.script = lambda turn: turn.reply({"error": {"message": "Down."}}, 503)
    upstreams = {
        "chat": {"url": upstream.url, "apis": ["chat"]},
        "native": {"url": upstream.url, "apis": ["messages"]},
        "failing": {"url": failing.url, "apis": ["messages"]},
    }
    models = {
        "chat": {"targets": [{"upstream": "chat"}]},
        "healthy": {"targets": [{"upstream": "native"}], "fallbacks": ["chat"]},
        "falling": {"targets": [{"upstream": "failing"}], "fallbacks": ["chat"]},
        "shadowed": {"targets": [{"upstream": "native"}], "shadow": {"upstream": "chat"}},
    }
    return start(upstreams=upstreams, models=models)


def converse(gateway, model, turns, **fields):
    messages = [{"role": ("user", "assistant")[at % 2], "content": "Hello there"} for at in range(turns)]
    return gateway.post({"model": model, "max_tokens": 9, "messages": messages, **fields}, MESSAGES)


@pytest.mark.parametrize("model", ["falling", "shadowed"])
def test_a_fallback_or_a_shadow_is_translated_on_a_thread(gateway, threads, model):
    assert converse(gateway, model, 3001).status == 200
    assert len(threads) == 1
    assert gateway.on_loop(threading.current_thread) not in threads


def test_a_request_of_common_length_is_not_translated_for_an_idle_fallback(gateway, threads):
    assert converse(gateway, "healthy", 2001).status == 200
    assert threads == []


def test_a_retry_for_a_schema_is_translated_on_a_thread(gateway, upstream, threads):
    upstream.script = lambda turn: turn.reply(completion("{}" if upstream.calls > 1 else "No."))
    reply = converse(gateway, "chat", 1501, output_config=FORMAT)
    assert (reply.status, reply.headers["x-warmgate-json-attempts"], len(threads)) == (200, "2", 2)
    assert gateway.on_loop(threading.current_thread) not in threads
