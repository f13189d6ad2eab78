import json
import os

import pytest

from tests.support.calling import ADMIN, HIT, MISS, bearer, bypass
from tests.support.samples import CHAT, EMBEDDINGS, MESSAGES, RESPONSES, ask, completion, message, response

TWO_TENANTS = [{"key": "a1", "tenant": "a"}, {"key": "a2", "tenant": "a"}, {"key": "b1", "tenant": "b"}]


@pytest.mark.parametrize("path", [CHAT, MESSAGES, RESPONSES, EMBEDDINGS, "/v1/messages/count_tokens"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_repeat_is_answered_from_the_cache(gateway, upstream, path, stream):
    first = gateway.post(ask("你好", stream=stream), path)
    gateway.advance(7)
    repeats = [gateway.post(ask("你好", stream=stream), path) for _ in range(2)]

    assert first.cache == MISS
    for repeat in repeats:
        assert (repeat.cache, repeat.body, repeat.headers["age"]) == (HIT, first.body, "7")
        assert repeat.headers["content-type"] == first.headers["content-type"]
        assert repeat.headers["x-warmgate-upstream"] == "main"
        assert repeat.headers["server-timing"].startswith("warmgate;dur=")
    assert len({reply.headers["x-warmgate-request-id"] for reply in (first, *repeats)}) == 3
    assert upstream.calls == 1


def schema(*names):
    return {"type": "json_schema", "json_schema": {"schema": {"properties": {name: {} for name in names}}}}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"invented_budget": 2048}, {"invented_budget": 8192}),
        ({"tools": [{"type": "function", "function": {"name": "a"}}]}, {}),
        ({"response_format": schema("a", "b")}, {"response_format": schema("b", "a")}),
        (
            {"messages": [{"role": "tool", "tool_call_id": "1"}]},
            {"messages": [{"role": "tool", "tool_call_id": "2"}]},
        ),
        ({"messages": [{"content": "a b"}]}, {"messages": [{"content": "a  b"}]}),
        ({"stream": True}, {}),
        ({"cache": {"namespace": "x"}}, {"cache": {"namespace": "y"}}),
    ],
)
def test_any_difference_in_the_body_is_a_miss(start, one, other):
    gateway = start(structured={"check": False})
    assert [gateway.post(ask(**fields)).cache for fields in (one, other, one, other)] == [
        MISS,
        MISS,
        HIT,
        HIT,
    ]


def test_headers_and_query_that_go_upstream_are_part_of_the_key(gateway):
    for _ in range(2):
        gateway.post(ask(), MESSAGES)
    assert gateway.post(ask(), MESSAGES, {"anthropic-beta": "x"}).cache == MISS
    assert gateway.post(ask(), MESSAGES + "?beta=true").cache == MISS
    assert gateway.post(ask(), CHAT).cache == MISS
    assert gateway.post(ask(), MESSAGES, {"user-agent": "other", "x-stainless-retry-count": "1"}).cache == HIT


@pytest.mark.parametrize("text", ["short", "long " * 10_000])
def test_envelope_order_whitespace_and_a_bom_do_not_count(gateway, text):
    body = ask(text, max_tokens=5)
    gateway.post(body)
    reordered = dict(reversed(body.items()))
    spellings = [reordered, json.dumps(body).encode(), json.dumps(reordered, indent=2).encode("utf-8-sig")]
    spellings.append(b'{"model":"m","max_tokens":5,"messages":%b}' % json.dumps(body["messages"]).encode())
    assert [gateway.post(each).cache for each in spellings] == [HIT] * 4


def test_over_4_mb_whitespace_counts_but_order_does_not(gateway):
    body = ask("long " * 900_000)
    spellings = [json.dumps(body), json.dumps(dict(reversed(body.items()))), json.dumps(body, indent=1)]
    assert [gateway.post(each.encode()).cache for each in spellings] == [MISS, HIT, MISS]


def test_escapes_do_not_count_but_text_that_looks_like_one_does(gateway):
    gateway.post(ask("你好🙂<\n"))
    assert gateway.post(json.dumps(ask("你好🙂<\n")).replace("<", "\\u003C").encode()).cache == HIT
    assert gateway.post(ask("\\u4f60好🙂<\n")).cache == MISS


def test_ignored_fields_do_not_count_but_still_go_upstream(start, upstream):
    gateway = start(cache={"ignore_fields": ["user"]})
    assert [gateway.post(ask(user=name)).cache for name in "ab"] == [MISS, HIT]
    assert upstream.turns[0].json["user"] == "a"


@pytest.mark.parametrize("fields", [{}, {"cache": {"namespace": "shared"}}])
def test_tenants_share_nothing(start, fields):
    gateway = start(keys=[*TWO_TENANTS, {"key": "c"}, {"key": "d"}])
    keys = ["a1", "a2", "a1", "b1", "c", "d"]
    statuses = [gateway.post(ask(**fields), headers=bearer(key)).cache for key in keys]
    assert statuses == [MISS, HIT, HIT, MISS, MISS, MISS]


@pytest.mark.parametrize(
    ("when", "fields", "expected"),
    [
        ("auto", {}, HIT),
        ("auto", {"temperature": 0}, HIT),
        ("auto", {"temperature": None}, HIT),
        ("auto", {"temperature": 0.7}, bypass("sampled")),
        ("auto", {"temperature": 0.7, "seed": 0}, HIT),
        ("auto", {"temperature": 0.7, "seed": -1}, bypass("sampled")),
        ("auto", {"temperature": 0.7, "seed": None}, bypass("sampled")),
        ("auto", {"n": 2, "seed": 1}, bypass("sampled")),
        ("always", {"temperature": 1, "n": 3}, HIT),
        ("deterministic", {}, bypass("sampled")),
        ("deterministic", {"temperature": 0.0}, HIT),
        ("deterministic", {"seed": 4}, HIT),
        ("never", {"temperature": 0}, bypass("disabled")),
    ],
)
def test_cache_when(start, when, fields, expected):
    gateway = start(cache={"when": when})
    gateway.post(ask(**fields))
    assert gateway.post(ask(**fields)).cache == expected


def test_embeddings_are_deterministic_without_a_seed(start):
    gateway = start(cache={"when": "deterministic"})
    assert [gateway.post({"model": "m", "input": "a"}, EMBEDDINGS).cache for _ in range(2)] == [MISS, HIT]


def test_a_model_overrides_the_cache_section(start):
    targets = [{"upstream": "main"}]
    models = {
        "m": {"targets": targets},
        "brief": {"targets": targets, "cache": {"ttl": "10s", "when": "always"}},
    }
    gateway = start(models=models)
    bodies = [ask(), ask(model="brief", temperature=1)]
    assert [gateway.post(body).cache for body in bodies * 2] == [MISS, MISS, HIT, HIT]
    gateway.advance(11)
    assert [gateway.post(body).cache for body in bodies] == [HIT, MISS]


@pytest.mark.parametrize(
    ("path", "fields", "reason"),
    [
        (RESPONSES, {"previous_response_id": "resp_1"}, "stateful"),
        (RESPONSES, {"conversation": {"id": "conv_1"}}, "stateful"),
        (RESPONSES, {"background": True}, "stateful"),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}, "stateful"),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}, "stateful"),
        (RESPONSES, {"input": [{"role": "user", "content": [{"file_id": "file-1"}]}]}, "stateful"),
        (RESPONSES, {"tools": [{"type": "function"}, {"type": "web_search"}]}, "live-tools"),
        (RESPONSES, {"tools": [{"type": "invented_next_year"}]}, "live-tools"),
        (CHAT, {"web_search_options": {}}, "live-tools"),
        (CHAT, {"model": "some/model:online"}, "live-tools"),
        (CHAT, {"store": True}, "stateful"),
        (MESSAGES, {"tools": [{"type": "code_execution_20250825"}]}, "live-tools"),
        (MESSAGES, {"mcp_servers": [{"name": "x"}]}, "live-tools"),
        (MESSAGES, {"container": "container_1"}, "stateful"),
    ],
)
def test_state_and_live_tools_bypass_the_cache_whatever_it_is_set_to(start, upstream, path, fields, reason):
    gateway = start(cache={"when": "always"}, models={"*": {"targets": [{"upstream": "main"}]}})
    assert [gateway.post(ask(**fields), path).cache for _ in range(2)] == [bypass(reason)] * 2
    assert upstream.calls == 2


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (RESPONSES, {"previous_response_id": None, "background": False, "tools": []}),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "encrypted_content": "opaque"}]}),
        (CHAT, {"store": False, "messages": [{"content": 'What is "file_id":"x"?'}]}),
        (MESSAGES, {"tools": [{"name": "mine"}, {"type": "bash_20250124"}]}),
    ],
)
def test_look_alikes_of_state_are_cached(gateway, path, fields):
    assert [gateway.post(ask(**fields), path).cache for _ in range(2)] == [MISS, HIT]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, {"error": {"message": "no"}}),
        (CHAT, completion(finish=None)),
        (CHAT, completion(finish="content_filter")),
        (CHAT, completion(finish="insufficient_system_resource")),
        (CHAT, completion(text="")),
        (CHAT, {"choices": []}),
        (CHAT, b"<html>Sign in to this network</html>"),
        (CHAT, json.dumps(completion()).encode()[:-2]),
        (MESSAGES, message(stop_reason="pause_turn")),
        (MESSAGES, {"type": "error", "error": {"type": "overloaded_error"}}),
        (MESSAGES, message("")),
        (RESPONSES, response("")),
        (RESPONSES, response(status="failed")),
        (RESPONSES, response(status="incomplete", incomplete_details={"reason": "content_filter"})),
        (EMBEDDINGS, {"data": [{"embedding": None}]}),
    ],
)
def test_a_200_that_did_not_end_well_is_passed_on_but_not_stored(gateway, upstream, path, body):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    upstream.script = lambda turn: turn.reply(body)
    for _ in range(2):
        reply = gateway.post(ask(), path)
        assert (reply.status, reply.body, reply.cache) == (200, body, MISS)


def test_entries_expire_even_behind_the_shortcut(gateway):
    assert [gateway.post(ask()).cache for _ in range(3)] == [MISS, HIT, HIT]
    gateway.advance(3601)
    assert gateway.post(ask()).cache == MISS


@pytest.mark.parametrize("how", [{"headers": {"cache-control": "No-Cache"}}, {"cache": {"no-cache": True}}])
def test_no_cache_gets_a_fresh_answer_and_stores_it(gateway, upstream, how):
    fields = {name: value for name, value in how.items() if name == "cache"}
    old = gateway.post(ask())
    fresh = gateway.post(ask(**fields), headers=how.get("headers"))
    assert fresh.cache == bypass("no-cache")
    assert gateway.post(ask()).body == fresh.body != old.body
    assert upstream.turns[1].json == ask()


def test_no_store_leaves_the_cache_alone(gateway):
    assert gateway.post(ask(), headers={"cache-control": "no-store"}).cache == bypass("no-store")
    assert gateway.post(ask(cache={"no-store": True})).cache == bypass("no-store")
    assert gateway.post(ask()).cache == MISS


def test_max_age_refuses_an_older_answer(gateway):
    gateway.post(ask())
    gateway.advance(100)
    assert gateway.post(ask(), headers={"cache-control": "max-age=101"}).cache == HIT
    assert gateway.post(ask(), headers={"cache-control": "max-age=99"}).cache == MISS
    gateway.advance(100)
    assert gateway.post(ask(cache={"s-maxage": 99})).cache == MISS


def test_only_if_cached_never_calls_upstream(gateway, upstream):
    only = {"cache-control": "only-if-cached"}
    assert gateway.post(ask(), headers=only).status == 504
    assert gateway.post(ask(temperature=1), headers=only).status == 504
    assert upstream.calls == 0
    gateway.post(ask())
    assert gateway.post(ask(), headers=only).cache == HIT


def test_a_caller_sets_the_ttl(gateway):
    gateway.post(ask("header"), headers={"x-warmgate-ttl": "30"})
    gateway.post(ask("body", cache={"ttl": 30}))
    gateway.post(ask("zero"), headers={"x-warmgate-ttl": "0"})
    assert [gateway.post(ask(text)).cache for text in ("header", "body", "zero")] == [HIT, HIT, MISS]
    gateway.advance(31)
    assert [gateway.post(ask(text)).cache for text in ("header", "body", "zero")] == [MISS, MISS, HIT]


@pytest.mark.parametrize(
    ("headers", "fields", "named"),
    [
        ({"x-warmgate-ttl": "soon"}, {}, "x-warmgate-ttl"),
        ({"x-warmgate-ttl": "31d"}, {}, "30 days"),
        ({"cache-control": "max-age=-1"}, {}, "max-age"),
        ({}, {"cache": {"no_cache": True}}, "no_cache"),
        ({}, {"cache": {"ttl": "nan"}}, "TTL"),
    ],
)
def test_a_bad_control_is_refused(gateway, headers, fields, named):
    reply = gateway.post(ask(**fields), headers=headers)
    assert reply.status == 400
    assert named in reply.message


def test_the_byte_bound_holds(start, upstream):
    gateway = start(cache={"memory": "1MB", "persist": False})
    upstream.script = lambda turn: turn.reply(completion(os.urandom(50_000).hex()))
    for number in range(40):
        gateway.post(ask(str(number)))
    kept = [gateway.post(ask(str(n)), headers={"cache-control": "only-if-cached"}).status for n in range(40)]
    assert 3 <= kept.count(200) <= 20


def test_a_reply_over_the_entry_limit_is_not_stored(start, upstream):
    gateway = start(cache={"max_entry": "1KB"})
    upstream.script = lambda turn: turn.reply(completion("x" * 2000))
    assert [gateway.post(ask()).cache for _ in range(2)] == [MISS, MISS]


@pytest.mark.parametrize(
    ("selection", "gone"),
    [
        ({}, {0, 1, 2, 3}),
        ({"tenant": "a"}, {0, 1, 2}),
        ({"tenant": "a", "model": "gpt-*"}, {0, 2}),
        ({"prefix": [{"content": "你好", "role": "user"}]}, {0, 1, 3}),
        ({"model": "nothing"}, set()),
    ],
)
def test_purge(start, selection, gone):
    gateway = start(keys=TWO_TENANTS, models={"*": {"targets": [{"upstream": "main"}]}})
    calls = [
        ("a1", ask("你好", "gpt-1")),
        ("a1", ask("你好")),
        ("a1", ask("Bye", "gpt-2")),
        ("b1", ask("你好")),
    ]
    for key, body in calls * 2:
        gateway.post(body, headers=bearer(key))
    assert gateway.admin("purge", selection) == {"purged": len(gone)}
    statuses = [gateway.post(body, headers=bearer(key)).cache for key, body in calls]
    assert {at for at, status in enumerate(statuses) if status == MISS} == gone


def test_purge_by_the_key_that_a_reply_names(gateway):
    key = gateway.post(ask("one")).headers["x-warmgate-cache-key"]
    gateway.post(ask("two"))
    assert gateway.admin("purge", {"key": key}) == {"purged": 1}
    assert [gateway.post(ask(text)).cache for text in ("one", "two")] == [MISS, HIT]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"tennant": "a"}', b'{"key": "xyz"}', b'{"key": null}'])
def test_a_mistaken_purge_removes_nothing(gateway, body):
    gateway.post(ask())
    assert gateway.post(body, "/admin/cache/purge", ADMIN).status == 400
    assert gateway.post(ask()).cache == HIT


def test_a_call_that_began_before_a_purge_stores_nothing(gateway, upstream):
    upstream.hold()
    early = gateway.begin(ask())
    turn = upstream.next_turn()
    gateway.admin("purge")
    turn.reply(completion("stale"))
    assert early.json == completion("stale")
    assert gateway.post(ask(), headers={"cache-control": "only-if-cached"}).status == 504
