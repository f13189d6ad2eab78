"""Providers' ways of writing an answer: those that are reshaped, and those that would lose something."""

import json

import pytest

from tests.translation.reply_support import DONE, call, calling, chunk, completion, event, parsed
from warmgate.dialects.reshaping import as_plain, as_stream

USAGE = {"prompt_tokens": 9, "completion_tokens": 7, "completion_tokens_details": {"reasoning_tokens": 5}}
ENDING = chunk("stop") + chunk(top={"choices": [], "usage": USAGE}) + DONE
SAFE = {"filtered": False}


def assembled(*chunks):
    return json.loads(as_plain("chat", b"".join(chunks) + ENDING))


def with_choice(text, **fields):
    return chunk(top={"choices": [{"index": 0, "delta": {"content": text}, **fields}]})


def round_trip(api, reply):
    return json.loads(as_plain(api, as_stream(api, json.dumps(reply).encode(), True)))


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_and_usage_details_survive_both_ways(field):
    reply = assembled(chunk(**{field: "想"}), chunk(**{field: "想"}, content=None), chunk(content="好"))
    assert reply["choices"][0]["message"] == {"role": "assistant", field: "想想", "content": "好"}
    assert reply["usage"] == USAGE
    events = parsed(as_stream("chat", json.dumps(reply).encode(), True))
    deltas = [each["choices"][0]["delta"] for each in events[:-1]]
    assert deltas == [{"role": "assistant", "content": ""}, {field: "想想"}, {"content": "好"}, {}]
    assert (events[-1]["choices"], events[-1]["usage"]) == ([], USAGE)


def test_vllms_plain_reply_keeps_its_many_empty_fields():
    empty = dict.fromkeys(("refusal", "annotations", "audio", "function_call", "reasoning"))
    top = {"object": "chat.completion", "usage": USAGE, "prompt_logprobs": None, "kv_transfer_params": None}
    reply = completion(top=top, role="assistant", content="a", tool_calls=[], **empty)
    reply["choices"][0] |= {"logprobs": None, "stop_reason": 128009, "token_ids": [4, 4]}
    assert round_trip("chat", reply) == reply


def test_lists_add_up_even_when_their_pieces_are_alike():
    score = {"token": "a", "logprob": -0.5}
    piece = with_choice("a", token_ids=[4], logprobs={"content": [score]})
    reply = assembled(piece, piece)
    assert reply["choices"][0]["token_ids"] == [4, 4]
    assert reply["choices"][0]["logprobs"] == {"content": [score, score]}
    assert round_trip("chat", reply) == reply


@pytest.mark.parametrize(
    "pieces",
    [
        [call(0, "a", "f", "{"), call(1, "b", "g", "[]"), call(0, arguments="}")],
        [call(1, "b", "g", "[]"), call(0, "a", "f", "{"), call(0, "", "", "}")],
        [call(0, "a", "f", "{"), call(0, "a", "f", "}"), call(1, "b", "g", "[]")],
        [call(0, "a", "f", "{}"), call(0, "b", "g", "["), call(0, arguments="]")],
        [call(None, "a", "f", "{}"), call(None, "b", "g", "[]")],
    ],
    ids=["interleaved", "empty ids", "repeated ids", "one index", "no index"],
)
def test_providers_ways_of_sending_calls(pieces):
    message = assembled(*(chunk(tool_calls=[each]) for each in pieces))["choices"][0]["message"]
    assert message["content"] is None
    assert message["tool_calls"] == [
        {"id": "a", "function": {"name": "f", "arguments": "{}"}},
        {"id": "b", "function": {"name": "g", "arguments": "[]"}},
    ]


def test_what_belongs_to_a_stream_alone_is_left_behind():
    reply = assembled(
        chunk(top={"created": 5, "obfuscation": "x"}, reasoning="a", channel="analysis"),
        chunk(top={"created": 6, "obfuscation": "yz"}, role="assistant", content="b", channel="final"),
    )
    assert (reply["created"], "obfuscation" in reply) == (5, False)
    assert reply["choices"][0]["message"] == {"role": "assistant", "reasoning": "a", "content": "b"}


def test_azures_filter_results_are_gathered():
    opening = {"id": "", "model": "", "object": "", "choices": [], "prompt_filter_results": [SAFE]}
    results = ({}, {"hate": SAFE}, {"hate": SAFE, "protected_material_code": SAFE})
    reply = assembled(
        chunk(top=opening), *(with_choice("a", content_filter_results=each) for each in results)
    )
    assert (reply["model"], reply["prompt_filter_results"]) == ("m", [SAFE])
    assert reply["choices"][0]["content_filter_results"] == results[-1]


def test_an_empty_value_takes_nothing_back():
    stream = chunk("stop", {"usage": USAGE, "citations": ["u"]}, content="a")
    reply = json.loads(as_plain("chat", stream + chunk(top={"usage": {}, "citations": []}) + DONE))
    assert (reply["usage"], reply["citations"]) == (USAGE, ["u"])


def test_numbers_keep_their_form():
    body = b'{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}],"usage":{"cost":1.10e-7}}'
    assert b'{"cost":1.10e-7}' in as_plain("chat", as_stream("chat", body, True))


@pytest.mark.parametrize(
    "stream",
    [
        chunk(content="a") + chunk("stop") + DONE,
        chunk(top={"usage": USAGE}, content="a") + chunk("stop", content="b") + DONE,
        chunk(content="a", audio={"data": "AA=="}) + ENDING,
        chunk(content="a", novelty="b") + ENDING,
        chunk(content=[{"type": "image_url", "image_url": "u"}]) + ENDING,
        chunk(top={"novelty": 1}, content="a") + chunk(top={"novelty": 2}) + ENDING,
        with_choice("a", novelty=1) + with_choice("b", novelty=2) + ENDING,
        with_choice("a", index=2, finish_reason="stop") + chunk(content="a") + ENDING,
        calling(0, "a", "f") + calling(0, name="g") + ENDING,
        calling(0, "a", "f", "{") + calling(0, "b", "g", "{}") + calling(0, "a", "f", "}") + ENDING,
        chunk(content="a") + ENDING + chunk(content="b"),
        chunk(content="a") + ENDING.replace(b"stop", b"content_filter"),
    ],
)
def test_a_chat_stream_that_would_lose_something_is_declined(stream):
    assert as_plain("chat", stream) is None


@pytest.mark.parametrize(
    "fields", [{"audio": {"data": "AA=="}}, {"novelty": "b"}, {"tool_calls": [call(0, "a", "f", {"q": 1})]}]
)
def test_a_completion_with_what_no_delta_carries_is_declined(fields):
    assert as_stream("chat", json.dumps(completion(content="a", **fields)).encode(), False) is None


def test_usage_is_never_invented():
    body = json.dumps(completion(content="a")).encode()
    assert as_stream("chat", body, False).endswith(DONE)
    assert as_stream("chat", body, True) is None


def message(*blocks):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 64, "output_tokens": 9}
    return {"id": "m", "type": "message", "content": list(blocks), "stop_reason": "end_turn", "usage": usage}


def test_every_kind_of_block_survives():
    reply = message(
        {"type": "thinking", "thinking": "想", "signature": "s"},
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "thinking", "thinking": "unsigned"},
        {"type": "redacted_thinking", "data": "d"},
        {"type": "text", "text": "a", "citations": [{"url": "u"}, {"url": "u"}], "novelty": 1},
        {"type": "tool_use", "id": "a", "name": "f", "input": {}},
        {"type": "server_tool_use", "id": "b", "name": "g", "input": {"q": "\n"}},
        {"type": "web_search_tool_result", "tool_use_id": "b", "content": []},
        {"type": "compaction", "content": "so far"},
    )
    assert round_trip("messages", reply) == reply


@pytest.mark.parametrize(
    "intruder",
    [
        event("novelty"),
        event("content_block_delta", index=0, delta={"type": "novel_delta", "text": "b"}),
        event("content_block_delta", index=0, delta={"type": "text_delta", "text": "b", "novelty": 1}),
        event("content_block_delta", index=0, delta={"type": "text_delta", "text": "b"}, novelty=1),
        event("content_block_delta", index=1, delta={"type": "text_delta", "text": "b"}),
    ],
)
def test_a_messages_stream_that_would_lose_something_is_declined(intruder):
    stream = as_stream("messages", json.dumps(message({"type": "text", "text": "a"})).encode(), False)
    stop = b"event: content_block_stop"
    assert as_plain("messages", stream.replace(stop, event("ping") + stop))
    assert as_plain("messages", stream.replace(stop, intruder + stop)) is None


def response(*items):
    return {"id": "r", "status": "completed", "output": list(items), "usage": {"output_tokens": 9}}


SAID = {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "a", "logprobs": None}]}


def test_vllms_reasoning_parts_are_understood():
    thought = {"type": "reasoning", "id": "t", "summary": [], "status": None}
    reply = response(thought | {"content": [{"type": "reasoning_text", "text": "想"}]}, SAID)
    stream = as_stream("responses", json.dumps(reply).encode(), False)
    assert json.loads(as_plain("responses", stream.replace(b"content_part", b"reasoning_part", 4))) == reply


@pytest.mark.parametrize(
    "intruder",
    [
        event("response.audio.delta", delta="AA=="),
        event("response.image_generation_call.partial_image", output_index=0),
        event("response.output_text.delta", output_index=0, content_index=0, delta="b"),
        event("response.output_text.annotation.added", output_index=0, content_index=0, annotation={}),
        event("response.output_item.done", output_index=1, item=SAID),
        event("response.output_item.done", output_index=0, item=SAID | {"phase": "commentary"}),
    ],
)
def test_events_that_say_more_than_the_closing_one_are_declined(intruder):
    stream, end = (
        as_stream("responses", json.dumps(response(SAID)).encode(), False),
        b"event: response.completed",
    )
    assert as_plain("responses", stream.replace(end, event("keepalive") + end))
    assert as_plain("responses", stream.replace(end, intruder + end)) is None


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("messages", message({"type": "novelty", "text": "a"})),
        ("responses", response(SAID, {"type": "novelty", "id": "n"})),
        ("responses", response(SAID | {"content": [{"type": "output_audio", "data": "AA=="}]})),
    ],
)
def test_a_block_whose_events_are_not_known_is_declined(api, reply):
    assert as_stream(api, json.dumps(reply).encode(), False) is None
