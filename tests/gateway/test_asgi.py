"""`create_app` under uvicorn."""

import gzip
import socket
import threading

import pytest
import uvicorn

import warmgate
from tests.support.calling import HIT, MISS, Caller, eventually
from tests.support.samples import DONE, STOP, ask, completion, word


@pytest.fixture
def gateway(settings, cleanup):
    app = warmgate.create_app(settings | {"limits": {"body": "1MB"}, "http": {"compress": "always"}})
    server = uvicorn.Server(uvicorn.Config(app, lifespan="on", log_config=None, ws="none"))
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    caller = Caller()
    caller.port = listener.getsockname()[1]
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    eventually(lambda: server.started)
    yield caller
    caller.hang_up()
    server.should_exit = True
    thread.join()


@pytest.mark.parametrize("stream", [False, True])
def test_calls_are_proxied_and_cached(gateway, stream):
    first, second = (gateway.post(ask(stream=stream)) for _ in range(2))
    assert (first.cache, second.cache, second.body) == (MISS, HIT, first.body)
    assert gateway.admin("purge") == {"purged": 1}


def test_the_same_guards_apply(gateway):
    assert gateway.post(ask(), headers={"origin": "https://page.example"}).status == 403
    assert gateway.post(ask("x" * 1024 * 1024)).status == 413
    assert gateway.post(b"{").status == 400


def test_a_long_stream_arrives_whole(gateway, upstream):
    events = [word("x" * 100_000)] * 200 + [STOP, DONE]
    upstream.script = lambda turn: turn.stream(*events)
    assert gateway.post(ask(stream=True)).body == b"".join(events)


def test_a_caller_who_leaves_closes_the_upstream(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(ask(stream=True)), upstream.next_turn()
    turn.start()
    turn.send(word("a"))
    reply.read(word("a"))
    reply.close()
    assert turn.was_hung_up_on()


def test_a_bad_configuration_is_refused_at_once():
    with pytest.raises(warmgate.SetupError, match="did you mean `cache`"):
        warmgate.create_app({"cahce": {}})


def test_large_plain_replies_are_compressed_and_streams_are_not(gateway, upstream):
    text, offer = "word " * 10_000, {"accept-encoding": "gzip"}
    upstream.script = lambda turn: turn.reply(completion(text))
    packed, plain = gateway.post(ask(), headers=offer), gateway.post(ask())
    assert (gzip.decompress(packed.body), plain.headers["vary"]) == (plain.body, "accept-encoding")
    upstream.script = lambda turn: turn.stream(word(text), STOP, DONE)
    streams = [gateway.post(ask("More", stream=True), headers=offer) for _ in range(2)]
    assert [each.headers["content-encoding"] for each in streams] == [None, None]
