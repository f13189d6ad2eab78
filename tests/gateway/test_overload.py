"""Callers who come while the gateway itself is short of CPU or of descriptors."""

import asyncio
import resource
import socket
import ssl
import time

import pytest
import trustme
import uvloop

from tests.support.calling import PATIENCE, eventually, request_bytes
from tests.support.samples import ask
from warmgate.http.backlog import Strain

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


class Hog:
    """Takes so much CPU in each turn of the gateway's loop."""

    def __init__(self, gateway, seconds):
        self.seconds, self.turns = seconds, 0
        gateway.on_loop(self._work)

    def stop(self):
        self.seconds = 0

    def _work(self):
        until = time.thread_time() + self.seconds
        while time.thread_time() < until:
            pass
        self.turns += 1
        if self.seconds:
            asyncio.get_running_loop().call_soon(self._work)


@pytest.fixture
def hog(cleanup):
    def start(gateway, seconds):
        cleanup.callback((hog := Hog(gateway, seconds)).stop)
        return hog

    return start


@pytest.mark.parametrize("loop", [uvloop.new_event_loop, asyncio.new_event_loop], ids=["uvloop", "asyncio"])
def test_a_busy_loop_serves_many_new_callers_in_few_turns(start, hog, loop):
    gateway = start({"loop_factory": loop})
    busy = hog(gateway, 0.005)
    wires = gateway.on_loop(lambda: [gateway.wire().send(HEALTH) for _ in range(120)])
    turns_before = busy.turns
    gateway.advance(0)
    assert wires[-1].reply()[0] == 200
    assert busy.turns - turns_before < 100
    busy.stop()
    assert {wire.reply()[0] for wire in wires[:-1]} == {200}


def test_an_overloaded_loop_refuses_new_callers_serves_old_ones_and_recovers(gateway, hog, monkeypatch):
    monkeypatch.setattr("warmgate.http.backlog.LONG_TURN", 0.02)
    old = gateway.wire()
    assert old.send(request_bytes(ask())).reply()[0] == 200
    busy = hog(gateway, 0.02)
    status, headers, body = [gateway.wire() for _ in range(150)][-1].reply()
    assert (status, headers["retry-after"]) == (503, "1")
    assert b"no CPU to spare" in body
    assert old.send(request_bytes(ask())).reply()[0] == 200
    busy.stop()
    eventually(lambda: gateway.wire().send(HEALTH).reply()[0] == 200)


def test_a_caller_from_the_queue_gets_tls(start, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    authority.configure_trust(context)
    gateway = start(tls={"cert_file": tmp_path / "tls.pem"})

    def connect_within_a_turn():
        plain = socket.create_connection(("127.0.0.1", gateway.port), PATIENCE)
        gateway.serving.gateway.sweeper.sweep()
        return plain

    with context.wrap_socket(gateway.on_loop(connect_within_a_turn), server_hostname="localhost") as secure:
        secure.sendall(HEALTH)
        assert secure.recv(4096).startswith(b"HTTP/1.1 200")


def test_the_last_descriptors_are_kept_for_calls_under_way(start, monkeypatch):
    with socket.socket() as trial:
        limit = 2 * trial.fileno() + 100
    monkeypatch.setattr(resource, "getrlimit", lambda _: (limit, limit))
    gateway = start()
    wires = [gateway.wire() for _ in range(limit)]
    status, _, body = wires[-1].reply()
    assert status == 503
    assert b"ulimit -n" in body
    gateway.hang_up()
    eventually(lambda: gateway.wire().send(request_bytes(ask())).reply()[0] == 200)


def after(*turns):
    """Each turn is its CPU time and its time on the clock."""
    strain, now = Strain(), 0
    for cpu, clock in turns:
        now += clock
        strain.note_turn(cpu, now)
    return strain


LONG, SHORT = (0.2, 0.2), (0.01, 0.1)


@pytest.mark.parametrize(
    ("turns", "is_overloaded"),
    [
        pytest.param([(5, 5)], False, id="one long turn"),
        pytest.param([LONG] * 4, False, id="a burst"),
        pytest.param([(0.001, 1)] * 10, False, id="starved by other programs"),
        pytest.param([LONG, *[SHORT] * 6] * 5, False, id="long turns far apart"),
        pytest.param([LONG, SHORT] * 6, True, id="long turns among short ones"),
        pytest.param([LONG] * 8 + [SHORT] * 6, False, id="calm again"),
        pytest.param([LONG] * 8 + [SHORT] * 6 + [LONG] * 2, True, id="a relapse"),
        pytest.param([LONG] * 8 + [SHORT] * 40 + [LONG] * 2, False, id="long after"),
        pytest.param([*[(0, 0.001)] * 50, LONG] * 10, False, id="long sweeps of an idle loop"),
    ],
)
def test_only_lasting_work_is_overload(turns, is_overloaded):
    assert after(*turns).is_overloaded is is_overloaded
