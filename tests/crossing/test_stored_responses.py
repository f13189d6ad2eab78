"""The gateway keeps Responses for an upstream that keeps none."""

import sqlite3
from contextlib import closing

import openai
import pytest

from tests import record_places
from tests.crossing.scripts import THINKING, model, response_of, send, streaming, weather_agent
from tests.record_places import in_a_folder, only_alone
from tests.support import samples
from tests.support.calling import HIT, MISS, bearer, eventually
from tests.support.samples import RESPONSES
from tests.translation.reply_support import DONE, chunk, parsed
from tests.translation.request_support import results, tool, user
from warmgate import SetupError

place, start = record_places.place, record_places.start

A, B = bearer("a"), bearer("b")
KEYS = [{"key": "a", "tenant": "a"}, {"key": "b", "tenant": "b"}]


@pytest.fixture
def upstream(upstream):
    def echo(turn):
        words = f"Re {turn.json['messages'][-1]['content']}"
        if turn.json.get("stream"):
            usage = {"prompt_tokens": 1, "completion_tokens": 1}
            turn.stream(chunk(content=words), chunk("stop", {"usage": usage}), DONE)
        else:
            turn.reply(samples.completion(words))

    upstream.script = echo
    return upstream


@pytest.fixture
def rows_kept(settings, place, request):
    def count():
        if place == "postgres":
            query = f"SELECT count(*) FROM {settings['cluster']['name']}.turns"
            return request.getfixturevalue("postgres").query(query)[0][0]
        with closing(sqlite3.connect(settings["data_dir"] / "responses.sqlite")) as database:
            return database.execute("SELECT count(*) FROM bodies").fetchone()[0]

    return count


def say(gateway, words, previous=None, **fields):
    return send(gateway, "responses", "chat", **{"input": words, "previous_response_id": previous} | fields)


def stored(gateway, *arguments, **fields):
    return response_of(say(gateway, *arguments, **fields))["id"]


def last_sent(upstream):
    return [each["content"] for each in upstream.turns[-1].json["messages"]]


def is_forgotten(reply):
    return reply.status == 400 and reply.json["error"]["code"] == "previous_response_not_found"


@pytest.mark.parametrize("stream", [False, True])
def test_a_conversation_goes_on_and_branches_without_old_instructions(gateway, upstream, stream):
    first = stored(gateway, "1", stream=stream, instructions="Old")
    second = response_of(say(gateway, [user("2")], first, stream=stream))
    assert second["previous_response_id"] == first
    say(gateway, "3", second["id"], stream=stream, instructions="New")
    assert last_sent(upstream) == ["New", "1", "Re 1", "2", "Re 2", "3"]
    say(gateway, "4", first)
    assert last_sent(upstream) == ["1", "Re 1", "4"]


def test_calls_and_signatures_are_part_of_the_history(gateway, upstream):
    upstream.script = weather_agent
    fields = {"tools": [tool("responses")], "stream": True}
    first = response_of(send(gateway, "responses", "messages", **fields))["id"]
    send(
        gateway,
        "responses",
        "messages",
        *results("responses", ("call_1", "18 C")),
        previous_response_id=first,
        **fields,
    )
    _, (thinking, use), (result,) = last_sent(upstream)
    assert (thinking, use["id"], result["tool_use_id"]) == (THINKING, "call_1", "call_1")


def test_an_upstream_that_speaks_responses_is_sent_the_history_and_none_of_our_ids(gateway, upstream):
    first = stored(gateway, "1")
    upstream.script = samples.answer
    assert send(gateway, "responses", "responses", previous_response_id=first).status == 200
    assert len(upstream.turns[1].json["input"]) == 3
    assert b"_wg_" not in upstream.turns[1].body


def test_an_item_reference_is_filled_in_and_outlives_its_source(gateway, upstream):
    first = say(gateway, "1").json
    reference = {"type": "item_reference", "id": first["output"][0]["id"]}
    second = stored(gateway, [user("Earlier"), reference, user("2")])
    gateway.post(None, f"{RESPONSES}/{first['id']}", method="DELETE")
    say(gateway, "3", second)
    assert last_sent(upstream) == ["Earlier", "Re 1", "2", "Re 2", "3"]
    assert say(gateway, [reference]).status == 404


def test_the_sdk_reads_lists_and_deletes_a_response(sdks, upstream):
    responses, given = sdks.openai.responses, [user("1"), {"role": "assistant", "content": "2"}, user("3")]
    made = responses.create(model="chat", input=given)
    assert responses.retrieve(made.id) == made
    assert [item.content[0].text for item in responses.input_items.list(made.id)] == ["3", "2", "1"]
    assert [item.type for item in responses.input_items.list(made.id, order="asc")] == ["message"] * 3
    with pytest.raises(openai.BadRequestError, match="background"):
        responses.cancel(made.id)
    responses.delete(made.id)
    with pytest.raises(openai.NotFoundError):
        responses.retrieve(made.id)
    assert upstream.calls == 1
    assert responses.create(model="chat", input=given).id != made.id


@pytest.mark.parametrize("stream", [False, True])
def test_tenants_are_apart(start, upstream, stream):
    gateway = start(keys=KEYS)
    first = response_of(say(gateway, "1", headers=A, stream=stream))
    path, item = f"{RESPONSES}/{first['id']}", {"id": first["output"][0]["id"]}
    for headers, found, continued in ((B, 404, 400), (A, 200, 200)):
        assert say(gateway, "2", first["id"], headers=headers).status == continued
        assert say(gateway, [user("1"), item, user("2")], headers=headers).status == found
        assert gateway.get(path, headers).status == found
        assert gateway.get(f"{path}/input_items", headers).status == found
        assert gateway.post(None, path, headers, "DELETE").status == found
    assert upstream.calls == 3


def test_nothing_is_kept_against_the_callers_wish_of_a_failure_or_of_a_shadow(start, upstream, rows_kept):
    gateway = start(models={"chat": model("chat", shadow={"upstream": "messages"})})
    assert is_forgotten(say(gateway, "2", stored(gateway, "1", store=False)))
    upstream.script = streaming(samples.word("Cut"))
    cut = parsed(say(gateway, "1", stream=True).body)[0]["response"]["id"]
    assert is_forgotten(say(gateway, "2", cut))
    gateway.stop()
    assert rows_kept() == 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("again", [False, True])
def test_a_cached_response_can_be_continued_and_is_dropped_once_forgotten(start, upstream, stream, again):
    gateway = start(responses={"ttl": 60})
    say(gateway, "1", stream=stream)
    hit = say(gateway, "1", stream=again)
    name = response_of(hit)["id"]
    assert (hit.cache, say(gateway, "2", name).status) == (HIT, 200)
    gateway.advance(61)
    assert is_forgotten(say(gateway, "2", name))
    assert say(gateway, "1", stream=again).cache == MISS


def test_use_renews_a_whole_conversation_and_expiry_empties_the_store(start, rows_kept):
    gateway = start(responses={"ttl": 100})
    name = None
    for turn in range(4):
        name = stored(gateway, str(turn), name)
        assert gateway.get(f"{RESPONSES}/{name}").status == 200
        gateway.advance(70)
    gateway.advance(70)
    assert is_forgotten(say(gateway, "Late", name))
    eventually(lambda: rows_kept() == 0)


def test_a_full_store_takes_room_from_the_tenant_that_has_most(start):
    gateway = start(keys=KEYS, responses={"disk": "1MB"})

    def keep(words, headers):
        path = f"{RESPONSES}/{stored(gateway, words, headers=headers)}"
        gateway.get(path, headers)  # which waits until it is written
        gateway.advance(1)
        return path, headers

    kept = [keep("Small", B), *(keep(letter * 200_000, A) for letter in "abc"), keep("d" * 600_000, A)]
    assert [gateway.get(*each).status for each in kept] == [200, 404, 200, 200, 404]


def test_responses_outlive_a_restart(start, upstream):
    gateway = start()
    name = stored(gateway, "1")
    gateway.stop()
    gateway = start()
    say(gateway, "2", name)
    assert last_sent(upstream) == ["1", "Re 1", "2"]


@in_a_folder
def test_a_newer_file_is_refused(start, settings):
    start().stop()
    with closing(sqlite3.connect(settings["data_dir"] / "responses.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(SetupError, match=r"responses\.sqlite.*format 99"):
        start()


def test_a_ttl_of_zero_keeps_nothing(start):
    gateway = start(responses={"ttl": 0})
    assert is_forgotten(say(gateway, "2", stored(gateway, "1")))


@pytest.mark.parametrize(
    "given", [7, {"role": "user"}, [3], [user("Hi")] * 20_001], ids=lambda each: str(each)[:9]
)
def test_a_bad_input_is_not_taken_for_an_empty_one(gateway, upstream, given):
    reply = say(gateway, given, stored(gateway, "1"))
    assert (reply.status, reply.json["error"]["param"], upstream.calls) == (400, "input", 1)


@pytest.mark.parametrize("place", ["worker", "postgres"])
def test_valkey_keeps_no_answer_longer_than_its_id(start, valkey, cluster):
    cache = {"ttl": 3600, "stale_while_revalidate": 3600}
    say(start(responses={"ttl": 60}, models={"chat": model("chat", cache=cache)}), "a")
    (key,) = eventually(lambda: valkey.client.keys(f"{cluster['name']}:answer:*"))
    assert 0 < valkey.client.ttl(key) <= 60


@only_alone  # Valkey keeps its own time
def test_the_cache_hands_out_no_id_that_has_expired(start):
    cache = {"ttl": 3600, "stale_while_revalidate": 3600}
    gateway = start(responses={"ttl": 60}, models={"chat": model("chat", cache=cache)})
    say(gateway, "a"), say(gateway, "a", store=False)
    gateway.advance(50)
    assert say(gateway, "a").cache == HIT
    gateway.advance(11)
    again = say(gateway, "a")
    assert (again.cache, say(gateway, "a", store=False).cache) == (MISS, HIT)
    assert say(gateway, "b", again.json["id"]).status == 200
