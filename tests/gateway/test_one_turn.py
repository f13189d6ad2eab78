"""What arrives within one turn of the loop, and so is taken through each step together."""

import asyncio
import socket
import struct
import time

import pytest
import uvloop

from tests.support.calling import COLLAPSED, HIT, MISS, bearer, eventually, request_bytes
from tests.support.samples import ask, completion

KEY = "sk-one-turn-0123456789abcdef"
AUTHORIZATION = f"Authorization: Bearer {KEY}\r\n"


@pytest.fixture(params=[uvloop.new_event_loop, asyncio.new_event_loop], ids=["uvloop", "asyncio"])
def on_each_loop(request, start):
    return lambda **sections: start({"loop_factory": request.param}, **sections)


@pytest.fixture(params=[False, True], ids=["alone", "in a cluster"])
def node(request, on_each_loop):
    return on_each_loop(**{"cluster": request.getfixturevalue("cluster")} if request.param else {})


def question(text, extra=""):
    return request_bytes(ask(text, temperature=0), extra=extra)


def known_wires(gateway, count, extra=""):
    """Only a request whose head its connection has seen before waits for the end of the turn."""
    wires = [gateway.wire() for _ in range(count)]
    for wire in wires:
        wire.send(question("old", extra)).reply()
    return wires


def reset(wire):
    wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wire.close()


def stop_once_read(gateway, send):
    """Ends all calls after the loop has read what `send` sends, and before that turn's end."""

    async def stop():
        running = gateway.serving.gateway
        send()
        while not running.sweeper.turn._runs:  # noqa: ASYNC110
            await asyncio.sleep(0)
        running.forwarder.stop()

    gateway.on_loop(stop)


def test_identical_requests_make_one_call(node, upstream):
    wires = known_wires(node, 6)
    node.on_loop(lambda: [wire.send(question("new")) for wire in wires])
    assert sorted(wire.reply()[1]["cache-status"] for wire in wires) == [MISS, *[COLLAPSED] * 5]
    assert len(upstream.posts) == 2


def test_a_shutdown_refuses_a_request_that_has_been_read(node, upstream):
    (wire,) = known_wires(node, 1)
    upstream.hold()
    stop_once_read(node, lambda: wire.send(question("new")))
    status, _, body = wire.reply()
    assert (status, b"shutting_down" in body) == (503, True)


def test_a_shutdown_passes_on_a_reply_that_has_been_read(node, upstream):
    upstream.hold()
    reply, turn = node.begin(ask()), upstream.next_turn()
    stop_once_read(node, lambda: turn.reply(completion()))
    assert reply.json == completion()


def test_a_caller_who_half_closes_gets_a_hit(on_each_loop):
    gateway = on_each_loop()
    (wire,) = known_wires(gateway, 1, "Cache-Control: max-age=60\r\n")
    asked = question("old", "Cache-Control: max-age=60\r\n")
    gateway.on_loop(lambda: wire.send(asked).socket.shutdown(socket.SHUT_WR))
    assert wire.reply()[1]["cache-status"] == HIT
    assert wire.is_closed()


def test_callers_who_reset_leave_nothing_held(on_each_loop, upstream):
    gateway = on_each_loop(keys=[{"key": KEY, "concurrency": 1, "tpm": 1_000_000}])
    wires, answer = known_wires(gateway, 3, AUTHORIZATION), upstream.script
    upstream.script = lambda turn: None if b"new" in turn.body else answer(turn)
    gateway.on_loop(lambda: [reset(wire.send(question("new", AUTHORIZATION))) for wire in wires])
    gateway.settle()
    eventually(lambda: gateway.post(ask("end"), headers=bearer(KEY)).status == 200)


def test_a_refusal_in_a_later_step_reaches_its_own_caller(on_each_loop):
    gateway, extra = on_each_loop(), "Cache-Control: only-if-cached\r\n"
    gateway.wire().send(question("old")).reply()
    wires = known_wires(gateway, 3, extra)
    texts = ("old", "new", "old")
    gateway.on_loop(
        lambda: [wire.send(question(text, extra)) for wire, text in zip(wires, texts, strict=True)]
    )
    assert [wire.reply()[0] for wire in wires] == [200, 504, 200]


def test_a_reply_that_comes_with_its_close_is_whole(on_each_loop, upstream):
    gateway = on_each_loop()
    upstream.hold()
    for text in ("one", "two"):
        reply, turn = gateway.begin(ask(text)), upstream.next_turn()
        turn.extra_headers = {}  # so the connection seems fit for another call
        gateway.on_loop(lambda turn=turn, text=text: (turn.reply(completion(text)), turn.close()))
        assert reply.json == completion(text)


def test_a_reply_that_has_been_read_misses_no_deadline(start, upstream):
    gateway = start({"loop_factory": asyncio.new_event_loop}, timeouts={"first_byte": "5s"})
    upstream.hold()
    reply, turn = gateway.begin(ask()), upstream.next_turn()

    def stall():
        turn.reply(completion())
        gateway.now += 6
        # This loop runs a timer that is due after the turn's reads, and before its end.
        asyncio.get_running_loop().call_later(0, gateway.serving.gateway.sweeper.sweep)
        time.sleep(0.01)

    gateway.on_loop(stall)
    assert reply.status == 200
