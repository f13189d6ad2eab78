"""Which target gets a translated call, what it is sent, and what the caller is told."""

import threading

import pytest

from tests.crossing.scripts import DROPPED, PATHS, TRANSLATED, UPSTREAM, model, replying, send, streaming
from tests.support import samples
from tests.support.calling import HIT, MISS
from tests.translation.reply_support import DIRECTIONS, DONE, chunk, completion, event, parsed, texts
from tests.translation.request_support import MARK, assistant, image, text, tool, user
from warmgate.pipeline import wordings

OVERFLOW = {"error": {"message": "This model's maximum context length is 8 tokens.", "code": "too_long"}}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("caller", "api"), DIRECTIONS)
def test_the_headers_say_what_was_done_on_a_hit_too(gateway, upstream, caller, api, stream):
    headers = {"anthropic-beta": "mine", "anthropic-version": "1999-01-01", "openai-beta": "mine"}
    for expected in (MISS, HIT):
        reply = send(gateway, caller, api, headers=headers, stream=stream, service_tier="flex")
        assert (reply.status, reply.cache) == (200, expected)
        assert (reply.headers[TRANSLATED], reply.headers[DROPPED]) == (api, "service_tier")
        assert ("event-stream" in reply.headers["content-type"]) == stream
    (turn,) = upstream.turns
    assert turn.target == PATHS[api]
    assert {"mine", "1999-01-01"}.isdisjoint(turn.headers.values())
    assert ("anthropic-version" in turn.headers) == (api == "messages")


@pytest.mark.parametrize(
    ("name", "fields", "api"),
    [("any", {}, "chat"), ("gpt-5.2", {}, "responses"), ("any", {"stop_sequences": ["."]}, "chat")],
)
def test_the_api_that_suits_the_model_is_picked(start, upstream, name, fields, api):
    both = {"url": upstream.url, "apis": ["responses", "chat"]}
    gateway = start(upstreams={"both": both}, models={"*": model("both")})
    assert send(gateway, "messages", name, **fields).headers[TRANSLATED] == api


def test_a_target_that_cannot_serve_is_skipped_or_the_field_is_named(start, upstream):
    models = {"one": model("messages"), "none": model("messages", "responses"), "chat": model("chat")}
    models |= {"pool": model("messages", "chat"), "spare": model("messages", fallbacks=["chat"])}
    gateway = start(models=models)
    for name in ("one", "none"):
        reply = send(gateway, "chat", name, n=2)
        assert (reply.status, reply.json["error"]["param"], upstream.calls) == (400, "n", 0)
    for name in ("pool", "pool", "spare"):
        assert send(gateway, "chat", name, n=2).headers[UPSTREAM] == "chat"
    assert upstream.calls == 3
    refused = send(gateway, "messages", "chat", invented=1, stream=True)
    assert (refused.status, refused.json["type"]) == (400, "error")
    assert "`invented`" in refused.message


@pytest.mark.parametrize(
    "failure",
    [
        replying({"error": {"message": "Down"}}, 503),
        replying({"error": {"message": "Down"}}),
        streaming(event("error", error={"type": "overloaded_error", "message": "Down"})),
        streaming(*texts("messages")[0]),
        replying(b"<html>"),
    ],
    ids=["status", "in a 200", "in a stream", "cut", "unreadable"],
)
@pytest.mark.parametrize("caller", ["chat", "responses"])
def test_another_vendor_answers_when_one_fails(start, upstream, caller, failure):
    upstream.script = lambda turn: (failure if turn.target == samples.MESSAGES else samples.answer)(turn)
    gateway = start(models={"m": model("messages", fallbacks=["chat"]), "chat": model("chat")})
    for _ in range(2):
        reply = send(gateway, caller, "m", stream=True)
        assert (reply.status, reply.cache, reply.headers["x-warmgate-fallback"]) == (200, MISS, "chat")
        assert b"Answer" in reply.body
        assert b"Down" not in reply.body


@pytest.mark.parametrize("failure", [replying(OVERFLOW, 400), streaming(samples.event(OVERFLOW))])
@pytest.mark.parametrize("caller", ["responses", "messages"])
def test_a_full_context_is_recognised_after_translation(start, upstream, caller, failure):
    upstream.script = lambda turn: (failure if turn.target == samples.CHAT else samples.answer)(turn)
    gateway = start(models={"m": model("chat", context_fallbacks=["big"]), "big": model("messages")})
    assert send(gateway, caller, "m", stream=True).headers["x-warmgate-fallback"] == "big"


def test_an_error_has_the_callers_shape_and_the_upstreams_advice(gateway, upstream):
    upstream.script = lambda turn: turn.reply(
        b"Slow down", 429, {"content-type": "text/plain", "retry-after": 7}
    )
    reply = send(gateway, "messages", "chat")
    assert (reply.status, reply.headers["retry-after"], reply.headers[TRANSLATED]) == (429, "7", "chat")
    assert reply.json["error"] == {"type": "rate_limit_error", "message": "Slow down"}


@pytest.mark.parametrize("ending", [[], [b"data: {oops\n\n", DONE], [samples.event(OVERFLOW), DONE]])
@pytest.mark.parametrize("caller", ["responses", "messages"])
def test_a_stream_that_breaks_ends_in_an_error_and_is_not_stored(gateway, upstream, caller, ending):
    upstream.hold()
    for _ in range(2):
        reply = gateway.begin(
            samples.ask(model="chat", stream=True)
            if caller == "messages"
            else {"model": "chat", "input": "Hi", "stream": True},
            PATHS[caller],
        )
        turn = upstream.next_turn()
        turn.start()
        turn.send(chunk(content="Hi"))
        assert reply.cache == MISS  # so the text has gone out before the stream ends
        turn.send(*ending)
        turn.close()
        kinds = [each["type"] for each in parsed(reply.body)]
        assert kinds.count("error") == 1
        assert {"message_stop", "response.completed"}.isdisjoint(kinds)


def test_an_answer_that_lost_a_part_says_so_and_is_not_stored(gateway, upstream):
    searched = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    upstream.script = replying(samples.message(content=[searched, text("Hi")]))
    for _ in range(2):
        reply = send(gateway, "chat", "messages")
        assert (reply.cache, reply.headers[DROPPED]) == (MISS, "server_tool_use")


def test_a_targets_profile_overrides_its_upstreams_and_keeps_its_answers_apart(start, upstream):
    def upstreams(**profile):
        return {"gpu": {"url": upstream.url, "apis": ["chat"], "profile": profile}}

    own = {"upstream": "gpu", "profile": {"max_output_tokens": 50, "drop_fields": ["images"]}}
    models = {"usual": model("gpu"), "own": {"targets": [own]}}
    gateway = start(upstreams=upstreams(max_output_tokens=100, images=False), models=models)
    assert send(gateway, "messages", "usual", user(image("messages"))).status == 400
    reply = send(gateway, "messages", "own", user(image("messages")), max_tokens=32000)
    assert reply.headers[DROPPED] == "images, max_tokens"
    send(gateway, "messages", "usual", max_tokens=32000)
    gateway.reload(upstreams=upstreams(max_output_tokens=200))
    send(gateway, "messages", "usual", max_tokens=32000)
    assert [turn.json["max_tokens"] for turn in upstream.turns] == [50, 100, 200]


def test_think_tags_become_reasoning_under_a_preset(start, upstream):
    upstream.script = replying(completion(content="<think>Hm</think>Hi"))
    gateway = start(upstreams={"gpu": {"url": upstream.url, "provider": "vllm"}}, models={"m": model("gpu")})
    assert [item["type"] for item in send(gateway, "responses", "m").json["output"]] == [
        "reasoning",
        "message",
    ]


@pytest.mark.parametrize("caller", ["chat", "messages"])
def test_breakpoints_are_placed_if_asked_for_and_the_caller_set_none(start, upstream, caller):
    marking = {"targets": [{"upstream": "messages", "profile": {"cache_breakpoints": True}}]}
    gateway = start(models={"marking": marking, "usual": model("messages")})
    turns, tools = [user("One"), assistant("Yes"), user("Two")], [tool(caller)]
    send(gateway, caller, "usual", *turns, tools=tools)
    send(gateway, caller, "marking", *turns, tools=tools)
    send(gateway, caller, "marking", *turns, user(text("Three", cache_control=MARK)), tools=tools)
    assert [turn.body.count(b"cache_control") for turn in upstream.turns] == [0, 3, 1]


@pytest.mark.parametrize("fields", [{}, {"temperature": 0.5}], ids=["cached", "bypassed"])
def test_a_long_request_is_translated_once_for_a_pool_while_others_are_served(
    start, upstream, monkeypatch, fields
):
    began, go_on, written = threading.Event(), threading.Event(), []

    def slowly(*arguments, write=wordings.write_request):
        began.set()
        written.append(go_on.wait(20))
        return write(*arguments)

    monkeypatch.setattr(wordings, "write_request", slowly)
    upstreams = {name: {"url": upstream.url, "apis": ["chat"]} for name in "ab"}
    gateway = start(upstreams=upstreams, models={"m": model("a", "b")})
    body = {"model": "m", "messages": [user("Hi"), assistant("Yes")] * 9000 + [user("Hi")], **fields}
    reply = gateway.begin(body, samples.MESSAGES)
    assert began.wait(20)
    assert send(gateway, "chat", "m").status == 200
    go_on.set()
    assert (reply.status, len(upstream.turns[1].json["messages"]), written) == (200, 18001, [True])


def test_a_request_past_the_limits_is_refused(gateway, upstream):
    assert "20,000" in send(gateway, "messages", "chat", *[user("Hi")] * 20_001).message
    assert "1,000,000" in send(gateway, "messages", "chat", stop_sequences=[""] * 1_000_001).message
    assert "`invented`" in send(gateway, "messages", "chat", *[user("Hi")] * 2000, invented=1).message
    assert upstream.calls == 0
