"""What other gateways have got wrong in translation."""

import json

import pytest

from tests.crossing.scripts import (
    DROPPED,
    THINKING,
    TRANSLATED,
    model,
    replying,
    response_of,
    send,
    streaming,
    weather_agent,
)
from tests.support import samples
from tests.translation.reply_readers import gist
from tests.translation.reply_support import APIS, DONE, calling, chunk, completion, parsed
from tests.translation.request_support import calls, results, text, tool, user

USAGE = {"prompt_tokens": 12000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 11008}}


@pytest.mark.parametrize("api", APIS)
def test_traffic_in_the_upstreams_own_api_is_untouched(gateway, upstream, api):
    body = b'{ "invented": 1.50, "model": "%b", "messages": [], "input": "warmgate-sealed" }' % api.encode()
    error = b'{ "error": {"message": "In  my own words"} }'
    upstream.script = replying(error, 400)
    path = {"chat": samples.CHAT}.get(api, f"/v1/{api}") + "?beta=true"
    reply = gateway.post(body, path, {"anthropic-beta": "invented-2099"})
    (turn,) = upstream.turns
    assert (turn.target, turn.body, turn.headers["anthropic-beta"]) == (path, body, "invented-2099")
    assert (reply.status, reply.body) == (400, error)
    assert TRANSLATED not in reply.headers
    assert DROPPED not in reply.headers


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_text_and_odd_tool_calls_all_arrive(sdks, api):
    made = [
        calling(0, "a", "first", '{"x":1}'),
        calling(1, "", "second", ""),
        calling(2, "c", "third", "null"),
    ]
    stream = b"".join([chunk(content="So"), *made, chunk("tool_calls"), DONE])
    seen = gist(api, sdks.stream(api, stream, "chat"))
    assert (seen.text, seen.stop) == ("So", "tools")
    assert [each[1:] for each in seen.calls] == [("first", {"x": 1}), ("second", {}), ("third", {})]
    assert len({each[0] for each in seen.calls} - {"", None}) == 3


def test_a_chat_callers_tool_indices_start_at_zero(gateway, upstream):
    upstream.script = weather_agent  # whose call is its second block
    events = parsed(send(gateway, "chat", "messages", stream=True).body)
    made = [call for each in events for call in each["choices"][0]["delta"].get("tool_calls", ())]
    assert {call["index"] for call in made} == {0}


def test_reasoning_and_then_content_are_two_blocks_of_one_message(gateway, upstream):
    words = [chunk(reasoning_content="Hm"), chunk(content=[text("Hi")])]
    upstream.script = streaming(*words, chunk("stop"), DONE)
    events = parsed(send(gateway, "messages", "chat", stream=True, thinking={"type": "adaptive"}).body)
    assert [each["type"] for each in events].count("message_start") == 1
    assert [each["content_block"]["type"] for each in events if "content_block" in each] == [
        "thinking",
        "text",
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_a_signature_returns_unchanged(gateway, upstream, stream):
    upstream.script = weather_agent
    fields = {"tools": [tool("responses")], "reasoning": {"effort": "low"}, "stream": stream}
    output = response_of(send(gateway, "responses", "messages", **fields))["output"]
    history = [user("Hi"), *output, *results("responses", ("call_1", "18 C"))]
    assert send(gateway, "responses", "messages", *history, **fields).status == 200
    assert upstream.turns[1].json["messages"][1]["content"][0] == THINKING


def test_a_long_tool_name_has_a_stable_alias_that_is_restored(gateway, upstream):
    def script(turn):
        made = {"id": "a", "function": {"name": turn.json["tools"][0]["function"]["name"], "arguments": "{}"}}
        turn.reply(completion("tool_calls", tool_calls=[made]))

    upstream.script, name = script, "n" * 90
    for question in ("One", "Two"):
        reply = send(gateway, "messages", "chat", user(question), tools=[tool("messages", name)])
        assert reply.json["content"][0]["name"] == name
    (alias,) = {turn.json["tools"][0]["function"]["name"] for turn in upstream.turns}
    assert len(alias) <= 64


def test_a_custom_tool_gets_its_raw_input_and_codex_its_closing_events(gateway, upstream):
    made = calling(0, "a", "patch", json.dumps({"input": '*** "Begin"\n'}))
    upstream.script = streaming(made, chunk("tool_calls", {"usage": USAGE}), DONE)
    reply = send(gateway, "responses", "chat", stream=True, tools=[{"type": "custom", "name": "patch"}])
    *_, done, completed = parsed(reply.body)
    assert (done["type"], completed["type"]) == ("response.output_item.done", "response.completed")
    assert (done["item"]["type"], done["item"]["input"]) == ("custom_tool_call", '*** "Begin"\n')
    assert completed["response"]["id"].startswith("resp_")
    assert completed["response"]["usage"]["total_tokens"] == 12005


def test_two_calls_and_two_outputs_are_one_assistant_message_and_two_tool_messages(gateway, upstream):
    made, given = calls("responses", ("a", "f", "{}"), ("b", "f", "{}")), results("responses", "a1", "b2")
    send(gateway, "responses", "chat", user("Hi"), *made, *given)
    assert [each["role"] for each in upstream.turns[0].json["messages"]] == [
        "user",
        "assistant",
        "tool",
        "tool",
    ]


def test_cached_tokens_are_taken_out_of_anthropics_input(gateway, upstream):
    upstream.script = replying(completion(top={"usage": USAGE}, content="Hi"))
    usage = send(gateway, "messages", "chat").json["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (992, 11008)


def test_a_changing_billing_line_does_not_change_the_replica(start, new_upstream):
    replicas = {name: new_upstream() for name in "abc"}
    upstreams = {name: {"url": each.url, "apis": ["chat"]} for name, each in replicas.items()}
    gateway, turns = start(upstreams=upstreams, models={"m": model(*replicas)}), [user("Hi")]
    for number in range(6):
        system = [text(f"x-anthropic-billing-header: cch={number};"), text("Be brief. " * 400)]
        turns += [{"role": "assistant", "content": "Yes?"}, user("Go on")]
        assert send(gateway, "messages", "m", *turns, system=system).status == 200
    (used,) = (each for each in replicas.values() if each.calls)
    assert len({json.dumps(turn.json["messages"][0]) for turn in used.turns}) == 1
