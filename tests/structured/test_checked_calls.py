"""Requests with schemas, through a real server, to an upstream that ignores them."""

import json

import anthropic
import openai
import pydantic
import pytest

from tests.support import samples
from tests.support.calling import HIT, MISS
from tests.support.command import run
from tests.support.samples import CHAT, MESSAGES, RESPONSES

PATHS = [CHAT, RESPONSES, MESSAGES]
SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
    "additionalProperties": False,
}
GOOD, BAD = '{"name": "李白", "age": 61}', '{"name": "李白", "age": "old"}'
HELD = {"x-warmgate-json-stream": "held"}
ASKED = [{"role": "user", "content": "Who?"}]


class Person(pydantic.BaseModel):
    name: str
    age: int


def request(path=CHAT, schema=SCHEMA, **fields):
    form = {"type": "json_schema", "schema": schema}
    own = {
        CHAT: {"response_format": {"type": "json_schema", "json_schema": {"name": "p", "schema": schema}}},
        RESPONSES: {"text": {"format": form | {"name": "p"}}},
        MESSAGES: {"output_config": {"format": form}, "max_tokens": 99},
    }
    asked = {"input": "Who?"} if path == RESPONSES else {"messages": ASKED}
    return {"model": "m", "temperature": 0, **asked, **own[path], **fields}


def answers(upstream, *texts):
    """Each in turn, and the last from then on."""
    waiting = list(texts)

    def script(turn):
        text = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        if turn.json.get("stream"):
            turn.stream(*samples.STREAMS[turn.target](*(text[at : at + 3] for at in range(0, len(text), 3))))
        elif turn.target == CHAT:
            turn.reply(samples.completion(text) | {"usage": {"prompt_tokens": 5, "completion_tokens": 2}})
        else:
            turn.reply({MESSAGES: samples.message, RESPONSES: samples.response}[turn.target](text))

    upstream.script = script


def events_in(reply):
    return [json.loads(line[6:]) for line in reply.body.splitlines() if line.startswith(b"data: {")]


def text_of(reply):
    if "event-stream" in reply.headers["content-type"]:
        deltas = [(each.get("choices") or [each])[0].get("delta", "") for each in events_in(reply)]
        return "".join(d if isinstance(d, str) else d.get("content") or d.get("text") or "" for d in deltas)
    if "choices" in (body := reply.json):
        return body["choices"][0]["message"]["content"]
    return body.get("output", [body])[0]["content"][0]["text"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_a_wrapped_answer_is_mended_and_cached(gateway, upstream, path, stream):
    answers(upstream, f"<think>hm</think>Here:\n```json\n{GOOD[:-1]},}}\n```\nEnjoy")
    first, second = (gateway.post(request(path, stream=stream), path) for _ in range(2))
    assert (text_of(first), text_of(second)) == (GOOD, GOOD)
    assert b"Enjoy" not in first.body.strip().rpartition(b"\n\n")[2]
    assert (first.cache, second.cache, upstream.calls) == (MISS, HIT, 1)
    assert set(second.headers["x-warmgate-json-mended"].split(", ")) == {
        "think",
        "prose",
        "fence",
        "trailing-comma",
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_an_invalid_answer_is_asked_for_again_with_its_errors(gateway, upstream, path, stream):
    answers(upstream, BAD, GOOD)
    reply = gateway.post(request(path, stream=stream), path, HELD)
    assert (text_of(reply), reply.headers["x-warmgate-json-attempts"]) == (GOOD, "2")
    assert b"/age" in upstream.turns[1].body


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_when_every_attempt_fails_nothing_is_cached(gateway, upstream, path, stream):
    answers(upstream, BAD)
    for calls in (3, 6):
        reply = gateway.post(request(path, stream=stream), path, HELD)
        assert (reply.status, reply.headers["x-should-retry"], upstream.calls) == (422, "false", calls)
    assert reply.json["error"]["errors"][0]["pointer"] == "/age"
    assert BAD.startswith(reply.json["error"]["last_text"])


def test_usage_adds_up_and_retries_may_go_to_a_stronger_model(start, upstream):
    models = {name: {"targets": [{"upstream": "main", "model": name}]} for name in ("m", "big")}
    gateway = start(models=models, structured={"retry_model": "big"})
    answers(upstream, "no", BAD, GOOD)
    assert gateway.post(request()).json["usage"] == {"prompt_tokens": 15, "completion_tokens": 6}
    assert [turn.json["model"] for turn in upstream.turns] == ["m", "big", "big"]


@pytest.mark.parametrize("path", PATHS)
def test_a_live_stream_stops_its_upstream_at_the_violation(gateway, upstream, path):
    upstream.hold()
    reply = gateway.begin(request(path, stream=True), path)
    (turn := upstream.next_turn()).start()
    turn.send(*samples.STREAMS[path]('{"age": ', '"o', "", "")[:4])
    assert turn.was_hung_up_on()
    assert (reply.status, text_of(reply)) == (200, '{"age": ')
    assert "/age" in json.dumps(events_in(reply)[-1])


def test_a_held_stream_fails_with_an_event_once_a_keep_alive_has_gone(gateway, upstream):
    upstream.hold()
    reply = gateway.begin(request(stream=True), headers=HELD | {"x-warmgate-json-retries": "0"})
    (turn := upstream.next_turn()).start()
    turn.send(samples.ROLE, samples.word('{"age": '))
    gateway.advance(16)
    assert reply.status == 200
    turn.send(samples.word("true"))
    assert [each["error"]["code"] for each in events_in(reply)] == ["invalid_output"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_off_answer_passes_as_it_is_and_is_not_cached(gateway, upstream, stream):
    events = [samples.ROLE, samples.word('{"age": 1,'), samples.chunk(finish="length"), samples.DONE]
    upstream.script = lambda turn: (
        turn.stream(*events) if stream else turn.reply(samples.completion('{"age": 1,', "length"))
    )
    for calls in (1, 2):
        reply = gateway.post(request(stream=stream))
        assert (text_of(reply), upstream.calls) == ('{"age": 1,', calls)


def test_a_refusal_passes(gateway, upstream):
    refusal = samples.completion(None)
    refusal["choices"][0]["message"]["refusal"] = "No."
    upstream.script = lambda turn: turn.reply(refusal)
    reply = gateway.post(request())
    assert (reply.json, reply.headers["x-warmgate-json"]) == (refusal, "refusal")


@pytest.mark.parametrize("path", PATHS)
def test_a_bad_schema_is_refused_before_any_call(gateway, upstream, path):
    reply = gateway.post(request(path, {"properties": {"a": {"type": "text"}}}), path)
    assert (reply.status, upstream.calls) == (400, 0)
    assert "/properties/a/type" in reply.message


@pytest.mark.parametrize(
    "fields",
    [
        {"guided_json": SCHEMA},
        {"guided_json": json.dumps(SCHEMA)},
        {"structured_outputs": {"json": SCHEMA}},
        {"response_format": {"type": "json_object"}},
    ],
)
def test_other_ways_to_ask_for_json(gateway, upstream, fields):
    answers(upstream, "[1]", GOOD)
    assert text_of(gateway.post(samples.ask(**fields))) == GOOD


@pytest.mark.parametrize(("strict", "status"), [(True, 422), (False, 200)])
@pytest.mark.parametrize("stream", [False, True])
def test_only_strict_tools_are_checked(gateway, upstream, stream, strict, status):
    calls = [{"index": 0, "id": "c", "type": "function", "function": {"name": "f", "arguments": BAD}}]
    whole = samples.completion(None, "tool_calls")
    whole["choices"][0]["message"]["tool_calls"] = calls
    events = [
        samples.ROLE,
        samples.chunk({"tool_calls": calls}),
        samples.chunk(finish="tool_calls"),
        samples.DONE,
    ]
    upstream.script = lambda turn: turn.stream(*events) if stream else turn.reply(whole)
    tools = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA, "strict": strict}}]
    assert gateway.post(samples.ask(tools=tools, stream=stream), headers=HELD).status == status


def test_a_target_with_no_schemas_is_made_to_call_a_tool(start, upstream):
    gateway = start(models={"m": {"targets": [{"upstream": "main", "profile": {"json_schema": False}}]}})

    def call_it(turn):
        whole, name = samples.completion(None, "tool_calls"), turn.json["tools"][0]["function"]["name"]
        call = {"id": "c", "type": "function", "function": {"name": name, "arguments": GOOD}}
        whole["choices"][0]["message"]["tool_calls"] = [call]
        turn.reply(whole)

    upstream.script = call_it
    reply = gateway.post(request())
    assert (text_of(reply), reply.headers["x-warmgate-json-way"]) == (GOOD, "tool")


def test_a_target_with_no_tools_either_is_asked_after_the_system_prompt(start, upstream):
    profile = {"json_schema": False, "tools": False}
    gateway = start(models={"m": {"targets": [{"upstream": "main", "profile": profile}]}})
    answers(upstream, GOOD)
    reply = gateway.post(request(messages=[{"role": "system", "content": "Be brief."}, *ASKED]))
    system = upstream.turns[0].json["messages"][0]["content"]
    assert reply.headers["x-warmgate-json-way"] == "prompt"
    assert system.startswith("Be brief.")
    assert '"required":["name","age"]' in system


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_is_checked_across_apis(start, upstream, path, stream):
    gateway = start(upstreams={"main": {"url": upstream.url, "apis": ["chat"]}})
    answers(upstream, BAD, f"```json\n{GOOD}\n```")
    assert text_of(gateway.post(request(path, stream=stream), path, HELD)) == GOOD


def test_a_named_schema_is_sent_whole_and_its_change_ends_old_answers(start, upstream, tmp_path):
    (file := tmp_path / "person.json").write_text(json.dumps(SCHEMA))
    gateway = start(structured={"schemas": tmp_path})
    answers(upstream, GOOD)
    named = request(schema={"$ref": "person"})
    assert [gateway.post(named).cache for _ in range(3)] == [MISS, HIT, HIT]
    assert upstream.turns[0].json["response_format"]["json_schema"]["schema"] == SCHEMA
    file.write_text(json.dumps(SCHEMA | {"required": ["born"]}))
    assert gateway.reload().status == 200
    assert gateway.post(named).status == 422


@pytest.mark.parametrize("lax", [{"check": False}, {"formats": False}])
def test_an_answer_that_was_kept_under_laxer_settings_is_not_served(start, upstream, lax):
    gateway = start(structured=lax)
    answers(upstream, '"soon"')
    dated = request(schema={"format": "date"})
    assert [gateway.post(dated).cache for _ in range(3)] == [MISS, HIT, HIT]
    gateway.reload(structured={})
    assert gateway.post(dated).status == 422


def test_the_sdks_parse_mended_answers_and_raise_on_invalid_ones(sdks, upstream):
    gpt, claude = sdks
    asks = [
        lambda: (
            gpt.chat.completions.parse(model="m", messages=ASKED, response_format=Person)
            .choices[0]
            .message.parsed
        ),
        lambda: gpt.responses.parse(model="m", input="Who?", text_format=Person).output_parsed,
        lambda: (
            claude.messages.parse(model="m", messages=ASKED, max_tokens=9, output_format=Person).parsed_output
        ),
    ]
    for ask in asks:
        answers(upstream, BAD)
        with pytest.raises(
            (openai.UnprocessableEntityError, anthropic.UnprocessableEntityError), match="/age"
        ):
            ask()
        answers(upstream, f"Sure: {GOOD}")
        assert ask() == Person(name="李白", age=61)


def test_the_sdks_stream_helpers_raise_on_a_violation(sdks, upstream):
    gpt, claude = sdks
    answers(upstream, BAD)
    for helper in (
        gpt.chat.completions.stream(model="m", messages=ASKED, response_format=Person),
        gpt.responses.stream(model="m", input="Who?", text_format=Person),
        claude.messages.stream(model="m", messages=ASKED, max_tokens=9, output_format=Person),
    ):
        with pytest.raises((openai.APIError, anthropic.APIError), match="/age"), helper as stream:
            list(stream)


def test_the_ask_command_shows_what_was_done(gateway, upstream, home):
    (home / "person.json").write_text(json.dumps(SCHEMA), "utf-8-sig")
    answers(upstream, BAD, f"```json\n{GOOD}\n```")
    done = run("ask", "--url", gateway.url, "--model", "m", "--schema", "person.json", "Who?")
    assert json.loads(done.stdout) == json.loads(GOOD)
    assert "fence" in done.stderr


def test_the_estimate_for_a_stopped_attempt_does_not_count_a_picture_by_its_length(gateway, upstream):
    answers(upstream, BAD)
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 200_000}}
    reply = gateway.post(request(stream=True, messages=[{"role": "user", "content": [picture]}]), CHAT, HELD)
    assert 0 < reply.json["error"]["usage"]["prompt_tokens"] < 10_000
