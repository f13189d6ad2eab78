"""Ids and stored responses that are made on one node and used on another."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.crossing.scripts import model, response_of, send
from tests.support import samples
from tests.support.calling import ADMIN, HIT, bearer, eventually, request_bytes
from tests.support.samples import RESPONSES, ask
from warmgate.pipeline import held_flight
from warmgate.stores.data_folder import DataFolder

A, B = bearer("a"), bearer("b")
KEYS = [{"key": "a", "tenant": "a"}, {"key": "b", "tenant": "b"}]


@pytest.fixture
def settings(settings, upstream):
    """The gateway keeps the responses of `chat`, and the provider those of `responses`."""
    apis = ("chat", "responses")
    return settings | {
        "keys": KEYS,
        "upstreams": {api: {"url": upstream.url, "apis": [api]} for api in apis},
        "models": {api: model(api) for api in apis},
    }


@pytest.fixture
def lasting(cluster, postgres):
    return cluster | {"postgres": postgres.url}


@pytest.fixture
def cable(new_cable, postgres):
    return new_cable(postgres)


@pytest.fixture(params=["workers", "postgres"])
def two_nodes(request, new_node, tmp_path, monkeypatch):
    """With PostgreSQL, the first node's writes are slow enough for a reply to overtake them."""
    monkeypatch.setattr(held_flight, "PATIENCE_SECONDS", 60)

    def start_both(**sections):
        if request.param == "workers":
            return [new_node(worker=at, data_dir=tmp_path / "host", **sections) for at in range(2)]
        lasting, cable = map(request.getfixturevalue, ("lasting", "cable"))
        nodes = [new_node(lasting | {"postgres": cable.url}, **sections), new_node(lasting, **sections)]
        cable.delay = 0.005
        return nodes

    return start_both


def say(node, words, previous=None, name="chat", headers=A, **fields):
    return send(
        node, "responses", name, input=words, previous_response_id=previous, headers=headers, **fields
    )


def made(node, *arguments, **fields):
    return response_of(say(node, *arguments, **fields))["id"]


def code_of(reply):
    return reply.status, reply.json["error"]["code"]


def test_a_response_is_continued_read_and_deleted_on_the_other_node_at_once(two_nodes):
    a, b = two_nodes()
    for name, stream in (("chat", False), ("chat", True), ("responses", False), ("responses", True)):
        first = made(a, f"Hi {stream}", name=name, stream=stream)
        assert say(b, "More", first, name).status == 200
        assert say(b, "More", first, name, B).status == (400 if name == "chat" else 404)
        path = f"{RESPONSES}/{first}"
        assert [b.get(path, key).status for key in (B, A)] == [404, 200]
        assert [b.post(None, path, key, "DELETE").status for key in (B, A)] == [404, 200]
        assert name == "responses" or a.get(path, A).status == 404


def test_a_conversation_is_its_makers_on_the_other_node_at_once(two_nodes):
    a, b = two_nodes()
    name = a.post({}, "/v1/conversations", A).json["id"]
    assert [b.get(f"/v1/conversations/{name}", key).status for key in (B, A)] == [404, 200]


def test_a_stream_that_was_held_is_whole_and_cached(two_nodes):
    a, _ = two_nodes()
    for name in ("chat", "responses"):
        first, again = (say(a, "Hi", name=name, stream=True) for _ in range(2))
        assert (again.cache, again.body) == (HIT, first.body)
        assert response_of(first)["status"] == "completed"


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_is_checked_against_a_schema_is_held_too(two_nodes, upstream, stream):
    a, b = two_nodes()
    upstream.script = lambda turn: (
        turn.stream(*samples.chat_stream('{"n": 1}'))
        if stream
        else turn.reply(samples.completion('{"n": 1}'))
    )
    shape = {"type": "json_schema", "name": "n", "schema": {"type": "object", "required": ["n"]}}
    name = made(a, "Hi", stream=stream, text={"format": shape})
    assert json.loads(b.get(f"{RESPONSES}/{name}", A).json["output"][0]["content"][0]["text"]) == {"n": 1}


def test_the_room_is_that_of_all_nodes_together(two_nodes):
    nodes = two_nodes(responses={"disk": "1MB"})
    small = made(nodes[0], "Small", headers=B)
    with ThreadPoolExecutor(4) as threads:
        names = list(threads.map(lambda at: made(nodes[at % 2], f"{at}{'x' * 100_000}"), range(24)))
    kept = [name for name in names if nodes[1].get(f"{RESPONSES}/{name}", A).status == 200]
    assert 6 <= len(kept) <= 10
    assert nodes[1].get(f"{RESPONSES}/{small}", B).status == 200


def test_without_postgres_plain_calls_go_on_and_their_records_follow(new_node, lasting, cable):
    a, b = new_node(lasting | {"postgres": cable.url}), new_node(lasting)
    own, providers = made(a, "1"), made(a, "1", name="responses")
    cable.cut()
    late = {name: made(a, "2", name=name) for name in ("chat", "responses")}
    assert a.post(ask(model="chat"), headers=A).status == 200
    for key in (A, B):
        assert code_of(say(a, "3", own, headers=key)) == (503, "store_unavailable")
        assert code_of(say(a, "3", providers, "responses", key)) == (503, "ledger_unavailable")
        assert a.get(f"{RESPONSES}/{own}", key).status == 503
    cable.mend()
    eventually(lambda: all(say(b, "3", late[name], name).status == 200 for name in late))


def test_a_silent_postgres_holds_a_reply_only_for_a_while(new_node, lasting, cable, monkeypatch):
    monkeypatch.setattr(held_flight, "PATIENCE_SECONDS", 0.05)
    a, b = new_node(lasting | {"postgres": cable.url}), new_node(lasting)
    cable.freeze()
    path = f"{RESPONSES}/{made(a, 'Hi', stream=True)}"
    assert b.get(path, A).status == 404
    cable.mend()
    eventually(lambda: b.get(path, A).status == 200)


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_may_leave_while_its_reply_is_held(new_node, lasting, cable, upstream, monkeypatch, stream):
    monkeypatch.setattr(held_flight, "PATIENCE_SECONDS", 60)
    node, body = (
        new_node(lasting | {"postgres": cable.url}),
        {"model": "chat", "input": "Hi", "stream": stream},
    )
    cable.freeze()
    node.wire().send(request_bytes(body, RESPONSES, extra="Authorization: Bearer a\r\n"))
    eventually(lambda: upstream.calls == 1)
    node.settle()
    node.hang_up()
    cable.mend()
    eventually(lambda: not node.serving.gateway.forwarder.flights)
    assert say(node, "More", response_of(node.post(body, RESPONSES, A))["id"]).status == 200


def test_a_response_that_waits_to_be_written_is_not_reported_as_gone(new_node, lasting, postgres):
    node, turns = new_node(lasting), f"{lasting['name']}.turns"
    postgres.query(f"ALTER TABLE {turns} ADD CONSTRAINT full_disk CHECK (false)")
    path = f"{RESPONSES}/{made(node, 'Hi')}"
    assert node.post(None, path, A, "DELETE").status == 503
    postgres.query(f"ALTER TABLE {turns} DROP CONSTRAINT full_disk")
    eventually(lambda: node.post(None, path, A, "DELETE").status == 200)
    assert node.get(path, A).status == 404


def test_the_backlog_is_bounded(new_node, lasting, cable, monkeypatch, caplog):
    monkeypatch.setattr("warmgate.stores.postgres.responses.MAX_UNWRITTEN_BYTES", 250_000)
    node = new_node(lasting | {"postgres": cable.url})
    cable.cut()
    paths = [f"{RESPONSES}/{made(node, letter * 100_000)}" for letter in "abcd"]
    cable.mend()
    eventually(lambda: [node.get(path, A).status for path in paths] == [200, 200, 404, 404])
    assert caplog.text.count("Too many stored responses") == 1


def test_ids_that_postgres_could_not_take_as_text_are_like_any_other(new_node, lasting, upstream):
    node = new_node(lasting)
    for name in ("resp_\0'", "".join(chr(0x20000 + at * 37) for at in range(1000))):
        upstream.script = lambda turn, name=name: turn.reply(samples.response() | {"id": name})
        say(node, name, name="responses")
        assert [say(node, "More", name, "responses", key).status for key in (B, A)] == [404, 200]
    assert code_of(say(node, "More", "resp_wg_\0")) == (400, "previous_response_not_found")


def test_a_file_from_before_sizes_were_kept_in_it_is_counted(start, settings):
    gateway = start(responses={"disk": "1MB"})
    old = made(gateway, "a" * 600_000)
    gateway.stop()
    with closing(sqlite3.connect(settings["data_dir"] / "responses.sqlite")) as database:
        database.executescript("DROP TRIGGER turn_added; DROP TRIGGER turn_removed; DROP TABLE sizes")
    gateway = start({"now": 1.0}, responses={"disk": "1MB"})
    new = made(gateway, "b" * 600_000)
    assert [gateway.get(f"{RESPONSES}/{name}", A).status for name in (old, new)] == [404, 200]


def test_a_folder_moves_in_once_and_is_left_as_it_was(start, new_node, lasting, settings, tmp_path):
    from warmgate.stores.postgres import ids, keys, responses
    from warmgate.stores.postgres.database import Database

    async def move_all(folder):
        database = Database(lasting["postgres"], lasting["name"])
        await database.open()
        try:
            return [await part.move_in(DataFolder(folder), database) for part in (keys, ids, responses)]
        finally:
            await database.close()

    def files():
        return {path.name: path.read_bytes() for path in settings["data_dir"].glob("*.sqlite*")}

    alone = start()
    key = bearer(alone.post({"tenant": "a"}, "/admin/keys", ADMIN).json["key"])
    own, providers = made(alone, "2", made(alone, "1")), made(alone, "1", name="responses")
    conversation = alone.post({}, "/v1/conversations", A).json["id"]
    alone.stop()
    before = files()
    assert asyncio.run(move_all(tmp_path / "nowhere")) == [0, 0, 0]
    assert asyncio.run(move_all(settings["data_dir"])) == [1, 7, 2]
    assert asyncio.run(move_all(settings["data_dir"])) == [0, 0, 0]
    assert files() == before
    node = new_node(lasting, data_dir=settings["data_dir"])
    assert [say(node, "3", own, headers=each).status for each in (B, key)] == [400, 200]
    assert [say(node, "3", providers, "responses", each).status for each in (B, key)] == [404, 200]
    assert [node.get(f"/v1/conversations/{conversation}", each).status for each in (B, key)] == [404, 200]
