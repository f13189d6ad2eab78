"""What is replaced is freed at once. A full collection may be many minutes away."""

import gc
import socket
import weakref

import pytest

from tests.support.calling import HIT, eventually
from tests.support.pools import pool
from tests.support.samples import ask
from warmgate.http.client_connection import ClientConnection
from warmgate.http.direct_transport import DirectTransfer
from warmgate.structured.schemas import compile_schema


@pytest.fixture(autouse=True)
def without_the_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_reload_frees_the_old_models_and_upstreams(route):
    gateway = route(pool("a", cache={"when": "always"}))
    assert [gateway.post(ask()).cache for _ in range(3)][-1] == HIT
    edition = gateway.serving.gateway.edition
    old = weakref.ref(edition.catalog), weakref.ref(edition.upstreams.by_name["a"])
    del edition
    gateway.reload(models={"m": pool("b")})

    def is_freed():
        gateway.advance(6)
        return [each() for each in old] == [None, None]

    eventually(is_freed)


def test_a_caller_who_leaves_during_a_handshake_frees_the_connection(start):
    def count():
        return sum(type(each) in (ClientConnection, DirectTransfer) for each in gc.get_objects())

    with socket.create_server(("127.0.0.1", 0)) as mute:
        gateway = start(upstreams={"main": {"url": f"https://127.0.0.1:{mute.getsockname()[1]}"}})
        gc.collect()
        before, reply = count(), gateway.begin(ask())
        with mute.accept()[0] as accepted:
            accepted.recv(1)
            reply.close()
            eventually(lambda: count() <= before)


def test_a_checker_outlives_its_schema_and_then_frees_its_shapes():
    checker = compile_schema(b'{"type": "array"}').checker()
    checker.feed("[[[")
    innermost = weakref.ref(checker._open[-1].shape)
    checker.feed("[1]]]] ")
    assert checker.rest is not None
    del checker
    assert innermost() is None
