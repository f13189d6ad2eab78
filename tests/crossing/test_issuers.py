"""What only one upstream can read goes to that upstream, and to no other."""

import pytest

from tests.crossing.scripts import (
    DROPPED,
    ENCRYPTED,
    THINKING,
    UPSTREAM,
    model,
    replying,
    response_of,
    send,
    weather_agent,
    with_encrypted_reasoning,
)
from tests.support import samples
from tests.support.calling import eventually
from tests.translation.request_support import assistant, calls, results, text, tool, user
from warmgate.dialects.translation.sealing import SEAL, Opaque, seal

HEDGED = {"hedge": True, "strategy": "weighted"}
# Each leads a new conversation away from the upstream `a`, some or all of the time.
DETOURS = {
    "pool": model("b", "a", "c", routing=HEDGED, shadow={"upstream": "b"}),
    "canary": model("a", canary={"share": 1, "targets": [{"upstream": "b"}]}),
    "rules": {"rules": [{"model": "only-a", "keywords": ["never"]}, {"model": "only-b"}]},
    "fallback": model("b", fallbacks=["only-a"]),
}


@pytest.fixture
def fleet(start, new_upstream):
    """Starts upstreams `a`, `b` and `c` with these APIs, and a gateway that has `m` and a model for each."""

    def start_fleet(apis, m, script):
        servers = {name: new_upstream() for name in "abc"}
        servers["a"].script = script
        spoken = zip(servers.items(), apis.split(), strict=True)
        upstreams = {name: {"url": server.url, "apis": [api]} for (name, server), api in spoken}
        models = {"m": m} | {f"only-{name}": model(name) for name in servers}
        return start(upstreams=upstreams, models=models, cache={"when": "never"}), *servers.values()

    return start_fleet


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("detour", DETOURS)
def test_encrypted_reasoning_and_previous_responses_stay_with_their_issuer(fleet, detour, stream):
    gateway, a, b, c = fleet("responses responses chat", DETOURS[detour], with_encrypted_reasoning)
    first = response_of(send(gateway, "responses", "only-a", stream=stream))
    for _ in range(3):
        send(gateway, "responses", "m", user("Hi"), *first["output"], user("And?"), store=False)
        send(gateway, "responses", "m", previous_response_id=first["id"])
    assert (a.calls, b.calls, c.calls) == (7, 0, 0)
    assert a.turns[1].json["input"][1] == ENCRYPTED


def test_a_slow_issuer_is_not_hedged(fleet):
    gateway, a, b, _ = fleet(
        "responses responses chat", model("a", "b", routing=HEDGED), with_encrypted_reasoning
    )
    for _ in range(60):  # which teaches the usual wait, and earns hedges
        send(gateway, "responses", "m")
    a.hold()
    before = b.calls
    reply = gateway.begin({"model": "m", "input": [ENCRYPTED, user("And?")]}, "/v1/responses")
    turn = a.next_turn()
    gateway.advance(60)
    with_encrypted_reasoning(turn)
    assert (reply.headers[UPSTREAM], b.calls) == ("a", before)


def test_only_a_translated_fallback_stands_in_for_a_failed_issuer(fleet):
    m = model("a", fallbacks=["only-b", "only-c"])
    gateway, a, b, c = fleet("responses responses messages", m, with_encrypted_reasoning)
    first = send(gateway, "responses", "m").json
    a.script = replying({"error": {"message": "Down"}}, 503)
    assert send(gateway, "responses", "m", previous_response_id=first["id"]).status == 503
    reply = send(gateway, "responses", "m", user("Hi"), *first["output"], user("And?"))
    assert (reply.headers[UPSTREAM], reply.headers[DROPPED], b.calls) == ("c", "reasoning_history", 0)
    assert b"gAAAAA" not in c.turns[0].body


def test_a_response_cannot_be_continued_by_a_model_that_its_upstream_lacks(fleet):
    gateway, *_ = fleet("responses responses chat", model("b", "c"), with_encrypted_reasoning)
    reply = send(
        gateway, "responses", "m", previous_response_id=send(gateway, "responses", "only-a").json["id"]
    )
    assert (reply.status, reply.json["error"]["code"]) == (400, "wrong_upstream")


def second_turn(gateway, api):
    reply = send(gateway, api, "only-a", tools=[tool(api)]).json
    said = [reply["choices"][0]["message"]] if api == "chat" else reply["output"]
    return [user("Hi"), *said, *results(api, ("call_1", "18 C"))]


@pytest.mark.parametrize("detour", ["pool", "canary"])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_issuer_of_sealed_reasoning_is_tried_first(fleet, api, detour):
    gateway, a, b, c = fleet(f"messages messages {api}", DETOURS[detour], weather_agent)
    history = second_turn(gateway, api)
    for _ in range(3):
        send(gateway, api, "m", *history, tools=[tool(api)])
    assert (a.calls, b.calls, c.calls) == (4, 0, 0)


@pytest.mark.parametrize("turns", [0, 2000], ids=["short", "long"])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_sealed_reasoning_reaches_no_other_upstream(fleet, api, turns):
    gateway, a, b, c = fleet(f"messages messages {api}", model("a", "b", fallbacks=["only-c"]), weather_agent)
    history = [user("Hi")] * turns + second_turn(gateway, api)
    a.script = b.script = replying({"error": {"message": "Down"}}, 503)
    assert send(gateway, api, "m", *history, tools=[tool(api)]).headers[UPSTREAM] == "c"
    assert a.turns[1].json["messages"][1]["content"][0] == THINKING
    for (turn,) in (b.turns, c.turns):
        assert b"18 C" in turn.body
        assert THINKING["signature"].encode() not in turn.body
        assert SEAL.encode() not in turn.body


def test_nor_does_it_by_a_count_a_shadow_or_a_very_long_history(fleet):
    gateway, a, b, _ = fleet("messages messages chat", model("a", shadow={"upstream": "b"}), weather_agent)
    sealed = THINKING | {"signature": seal(Opaque("c", "chat", {}))}
    history = [user("18 C"), assistant(sealed, text("Yes")), user("And?")]
    assert send(gateway, "messages", "m", *history).status == 200
    assert gateway.post({"model": "m", "messages": history}, "/v1/messages/count_tokens").status == 200
    assert "20,000" in send(gateway, "messages", "m", *[user("Hi")] * 20_000, *history).message
    eventually(lambda: b.calls)
    assert [SEAL.encode() in turn.body for turn in a.turns + b.turns] == [False] * 3


@pytest.mark.parametrize("third", ["chat", "responses"])
def test_encrypted_reasoning_stays_behind_when_the_caller_changes_models(fleet, third):
    gateway, _, b, _ = fleet(f"responses responses {third}", model("a"), with_encrypted_reasoning)
    own, unknown = (ENCRYPTED | {"encrypted_content": short} for short in "bx")
    b.script = replying(samples.response(output=[own]))
    send(gateway, "responses", "only-a")
    for kept in ([user("And?")], [user("And?"), own, user("So?")]):
        reply = send(gateway, "responses", "only-b", ENCRYPTED, *kept)
        assert (reply.headers[DROPPED], b.turns[-1].json["input"]) == ("reasoning_history", kept)
    assert send(gateway, "responses", "only-a", own, user("So?")).headers[DROPPED] == "reasoning_history"
    send(gateway, "responses", "only-b", own, ENCRYPTED, own)
    assert b.turns[-1].json["input"] == [own, own]
    reply = send(gateway, "responses", "only-b", unknown, own)
    assert (reply.headers[DROPPED], b.turns[-1].json["input"]) == (None, [unknown, own])


def test_what_is_taken_out_of_an_untranslated_request_is_listed(fleet):
    gateway, a, *_ = fleet("messages messages chat", model("a"), samples.answer)
    sealed = THINKING | {"signature": seal(Opaque("c", "chat", {}))}
    [turn] = calls("messages", ("call_1", "weather", "{}"))
    history = [user("Hi"), assistant(sealed, *turn["content"]), *results("messages", ("call_1", "18 C"))]
    reply = send(gateway, "messages", "m", *history, thinking={"type": "enabled", "budget_tokens": 1024})
    assert (reply.headers[DROPPED], "thinking" in a.turns[0].json) == ("reasoning_history, thinking", False)
    assert send(gateway, "messages", "m", *history).headers[DROPPED] == "reasoning_history"
    assert send(gateway, "messages", "m").headers[DROPPED] is None
