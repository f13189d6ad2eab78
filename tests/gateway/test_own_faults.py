"""A fault of the gateway's own, as it sends a call or ends one, leaves nothing held."""

import pytest

from tests.cluster.cache_tools import names
from tests.support.calling import MISS, eventually, request_bytes
from tests.support.pools import pool
from tests.support.samples import ask
from warmgate.pipeline.structured.delivery import Delivery

AN_OBJECT = {"type": "json_schema", "json_schema": {"name": "any", "schema": {"type": "object"}}}


def fail_to_call(gateway, body):
    with pytest.raises(ConnectionError):
        gateway.post(body)


@pytest.fixture
def break_once(monkeypatch):
    def during(gateway, name, act):
        with monkeypatch.context() as patch:
            patch.setattr(f"warmgate.pipeline.{name}", lambda *_: 1 / 0)
            act()
            eventually(lambda: gateway.faults)
        assert [type(each["exception"]) for each in gateway.faults] == [ZeroDivisionError]
        gateway.faults.clear()

    return during


@pytest.mark.parametrize(
    ("name", "targets", "fields"),
    [
        ("relay.send", "a", {}),
        ("pooled_relay.send", "ab", {}),
        ("forwarder.CheckedRelay", "a", {"response_format": AN_OBJECT}),
    ],
    ids=["one target", "a pool", "a schema"],
)
def test_the_lease_is_released(route, cluster, valkey, break_once, name, targets, fields):
    gateway = route(pool(targets), when="always", cluster=cluster)
    break_once(gateway, name, lambda: fail_to_call(gateway, ask(**fields)))
    eventually(lambda: not names(valkey, cluster, "lease"))
    assert not gateway.serving.gateway.forwarder._context.under_way
    assert gateway.post(ask(**fields)).cache == MISS


def test_a_stale_answer_can_be_refreshed_again(start, upstream, break_once):
    gateway = start(cache={"ttl": "10s", "stale_while_revalidate": "1h"})
    wire = gateway.wire()
    wire.send(request_bytes(ask())).reply()
    gateway.advance(20)
    break_once(gateway, "relay.send", lambda: wire.send(request_bytes(ask())))
    gateway.post(ask())
    eventually(lambda: len(upstream.posts) == 2)


def test_the_place_at_a_target_is_given_back(route, break_once):
    gateway = route(pool("ab", {"concurrency": 1}))
    break_once(gateway, "pooled_relay.send", lambda: fail_to_call(gateway, ask()))
    assert gateway.targets("in_flight") == [0, 0]
    assert gateway.post(ask()).upstream == "a"


@pytest.mark.parametrize("fields", [{}, {"response_format": AN_OBJECT}], ids=["plain", "a schema"])
def test_a_fault_in_reading_the_prompt_leaves_nothing_watched(route, break_once, fields):
    gateway = route(pool("ab"))
    running, body = gateway.serving.gateway, ask(stream=True, **fields)
    gateway.post(body)  # a schema is first compiled in a task, whose faults are reported elsewhere
    break_once(gateway, "pooled_relay.prompt_for", lambda: fail_to_call(gateway, body))
    gateway.advance(1)
    assert not running.forwarder._context.under_way
    assert not [each for each in running.sweeper.watched if type(each) is Delivery]


@pytest.mark.parametrize("targets", ["a", "ab"])
@pytest.mark.parametrize("name", ["attempt.Attempt._end_plain", "attempt.Answer", "keeper.pack_entry"])
def test_a_fault_at_the_end_of_a_reply_leaves_no_caller_waiting(route, break_once, name, targets):
    gateway = route(pool(targets, {"concurrency": 1}), when="always")
    break_once(gateway, name, lambda: fail_to_call(gateway, ask()))
    assert gateway.targets("in_flight") == [0] * len(targets)
    assert not gateway.serving.gateway.forwarder._context.under_way
    assert gateway.post(ask()).cache == MISS
