"""Responses and conversations stay with their tenant, and with the upstream that holds them."""

import re
import sqlite3
from contextlib import closing

import openai
import pytest

from tests import record_places
from tests.record_places import in_a_folder
from tests.support import samples
from tests.support.calling import HIT, MISS, bearer
from tests.support.samples import MESSAGES, RESPONSES, ask, message, response, responses_stream
from warmgate import SetupError

place, start = record_places.place, record_places.start

A, B = bearer("a"), bearer("b")
KEYS = [{"key": "a", "tenant": "a"}, {"key": "b", "tenant": "b"}]


@pytest.fixture
def gateway(start):
    return start(keys=KEYS)


def create(gateway, headers=A, **fields):
    body = gateway.post({"model": "m", "input": "Hi", **fields}, RESPONSES, headers).body.decode()
    return re.search(r"resp_\w+", body)[0]


def uses_of(name):
    item = name.replace("resp_", "msg_")
    return [
        ("GET", f"{RESPONSES}/{name}?include=x", None),
        ("GET", f"{RESPONSES}/{name}/input_items", None),
        ("POST", f"{RESPONSES}/{name}/cancel", None),
        ("POST", RESPONSES, {"model": "m", "previous_response_id": name}),
        ("POST", f"{RESPONSES}/compact", {"model": "m", "previous_response_id": name}),
        ("POST", RESPONSES, {"model": "m", "input": [{"type": "item_reference", "id": item}]}),
        ("POST", RESPONSES, {"model": "m", "input": [{"id": item}]}),
        ("POST", RESPONSES, {"model": "m", "input": [{"type": "reasoning", "id": item, "content": [{}]}]}),
        ("POST", "/v1/conversations", {"items": [{"type": "item_reference", "id": item}]}),
        ("DELETE", f"{RESPONSES}/{name}", None),
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_a_response_is_its_own_tenants_alone(gateway, upstream, stream):
    for method, path, body in uses_of(create(gateway, stream=stream)):
        before = upstream.calls
        assert gateway.post(body, path, B, method).status == 404
        assert upstream.calls == before
        assert gateway.post(body, path, A, method).status == 200
        assert (upstream.turns[-1].method, upstream.turns[-1].target) == (method, path)


def test_an_unknown_id_is_refused_among_tenants_and_forwarded_for_one(start, gateway, tmp_path):
    alone = start(data_dir=tmp_path / "alone")
    for method, path, body in uses_of("resp_unknown"):
        assert gateway.post(body, path, A, method).status == 404
        assert alone.post(body, path, None, method).status == 200


@pytest.mark.parametrize("suffix", ["/../resp_other", "%2F..%2Fresp_other", "/cancel/../../resp_other"])
def test_a_path_cannot_lead_from_ones_own_id_to_another(gateway, upstream, suffix):
    assert gateway.get(f"{RESPONSES}/{create(gateway)}{suffix}", A).status == 404
    assert upstream.calls == 1


@pytest.mark.parametrize(
    "fields", [{"previous_response_id": ["x"]}, {"input": [7, {"id": "x"}]}, {"Conversation": "x"}]
)
def test_an_id_that_cannot_be_checked_is_refused(gateway, fields):
    assert gateway.post({"model": "m", **fields}, RESPONSES, A).status == 400


def test_a_follow_up_goes_to_the_issuer_also_after_a_restart(start, upstream, new_upstream):
    second = new_upstream()
    upstreams = {
        "main": {"url": upstream.url, "apis": "responses"},
        "second": {"url": second.url, "apis": "responses"},
    }
    models = {
        "m": {"targets": [{"upstream": name} for name in upstreams]},
        "n": {"targets": [{"upstream": "main"}]},
    }
    upstream.script = lambda turn: turn.reply({}, 503)
    gateway = start(keys=KEYS, upstreams=upstreams, models=models)
    name = create(gateway)
    gateway.stop()
    upstream.script = samples.answer

    gateway = start(keys=KEYS, upstreams=upstreams, models=models)
    for method, path, body in uses_of(name):
        assert gateway.post(body, path, B, method).status == 404
        assert gateway.post(body, path, A, method).headers["x-warmgate-upstream"] == "second"
    assert gateway.post({"model": "n", "previous_response_id": name}, RESPONSES, A).status == 400
    assert upstream.calls == 1


def test_a_response_can_be_cancelled_while_it_streams(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(ask(stream=True), RESPONSES, A), upstream.next_turn()
    start = b"".join(responses_stream("a")[:3])
    turn.start()
    turn.send(start)
    reply.read(start)
    upstream.script = samples.answer
    name = re.search(rb"resp_\w+", start)[0].decode()
    assert [gateway.post(None, f"{RESPONSES}/{name}/cancel", key).status for key in (B, A)] == [404, 200]


def test_a_deleted_response_is_not_served_from_the_cache(gateway):
    name = create(gateway)
    assert gateway.post({"model": "m", "input": "Hi"}, RESPONSES, A).cache == HIT
    gateway.post(None, f"{RESPONSES}/{name}", A, "DELETE")
    assert gateway.post({"model": "m", "input": "Hi"}, RESPONSES, A).cache == MISS


def test_a_conversation_belongs_to_its_maker_or_its_first_user(gateway):
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="a") as client:
        made = client.conversations.create().id
    for name in (made, "conv_made_elsewhere"):
        for headers, status in ((B, 404), (A, 200)) if name == made else ((A, 200), (B, 404)):
            assert gateway.post(ask(conversation=name), RESPONSES, headers).status == status
            assert gateway.post(ask(conversation={"id": name}), RESPONSES, headers).status == status
            assert gateway.get(f"/v1/conversations/{name}/items", headers).status == status


def test_containers_and_threads_belong_to_their_tenant(gateway, upstream):
    upstream.script = lambda turn: turn.reply(message(container={"id": "box"}))
    gateway.post(ask(thread={"type": "create"}), MESSAGES, A)
    upstream.script = lambda turn: turn.reply(response(output=[{"id": "ci_1", "container_id": "cntr_1"}]))
    gateway.post(ask(), RESPONSES, A)
    for path, fields in (
        (MESSAGES, {"container": "box"}),
        (MESSAGES, {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
        (RESPONSES, {"tools": [{"type": "code_interpreter", "container": "cntr_1"}]}),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"container_id": "cntr_1"}}]}),
        (RESPONSES, {"input": [{"type": "code_interpreter_call", "container_id": "cntr_1"}]}),
        (RESPONSES, {"input": [{"type": "message", "id": "ci_1", "role": "assistant", "content": "x"}]}),
    ):
        assert [gateway.post(ask(**fields), path, key).status for key in (B, A)] == [404, 200]


def test_items_that_a_caller_carries_itself_need_no_record_and_are_cached(gateway):
    body = {"model": "m", "input": [{"id": "msg_own", "role": "user", "content": "hi"}]}
    assert [gateway.post(body, RESPONSES, A).cache for _ in range(2)] == [MISS, HIT]


def test_old_responses_are_forgotten_and_conversations_are_not(gateway):
    name, conversation = create(gateway), gateway.post({}, "/v1/conversations", A).json["id"]
    assert gateway.get(f"{RESPONSES}/{name}", A).status == 200
    gateway.advance(32 * 86400)
    create(gateway, user="later")
    assert gateway.get(f"{RESPONSES}/{name}", A).status == 404
    assert gateway.get(f"/v1/conversations/{conversation}", B).status == 404


@in_a_folder
def test_a_newer_ledger_is_refused(start, settings):
    start().stop()
    with closing(sqlite3.connect(settings["data_dir"] / "ids.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(SetupError, match=r"format 2.*upgrade"):
        start()
