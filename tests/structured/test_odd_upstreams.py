"""Replies that are out of the ordinary do not get past the check, and lose nothing to it."""

import json

import pytest

from tests.structured.scripts import heard, strict_tool
from tests.structured.test_checked_calls import BAD, GOOD, HELD, SCHEMA, events_in, request, text_of
from tests.support import samples
from tests.support.samples import CHAT, DONE, MESSAGES, RESPONSES, ROLE, STOP, word
from tests.translation.reply_support import event

BLANKS = [{"function_call": {"name": "", "arguments": ""}}, {"tool_calls": [{}]}, {"refusal": []}]
TOOLS = [strict_tool(CHAT, SCHEMA)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("blank", BLANKS)
def test_a_blank_field_is_no_call_and_no_refusal(gateway, upstream, blank, stream):
    whole = samples.completion(BAD) | {"error": []}
    whole["choices"][0]["message"] |= blank
    events = [ROLE, samples.chunk({"content": BAD} | blank, error=[]), STOP, DONE]
    upstream.script = lambda turn: turn.stream(*events) if stream else turn.reply(whole)
    assert gateway.post(request(stream=stream, tools=TOOLS), headers=HELD).status in (422, 502)


def test_any_success_is_checked(gateway, upstream):
    upstream.script = lambda turn: turn.reply(samples.completion(BAD), 201)
    assert gateway.post(request()).status == 422


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (CHAT, b"<html>Log in</html>", "not a JSON object"),
        (CHAT, json.dumps(samples.completion("@")).encode().replace(b"@", b"\xff"), "UTF-8"),
        (CHAT, {"error": {"message": "Out of memory"}}, "Out of memory"),
        (RESPONSES, samples.response("{", status="failed", error={"message": "Crashed"}), "Crashed"),
    ],
)
def test_a_failure_under_a_200_is_a_502_and_is_not_asked_again(gateway, upstream, path, body, words):
    upstream.script = lambda turn: turn.reply(body)
    reply = gateway.post(request(path), path)
    assert (reply.status, upstream.calls) == (502, 1)
    assert words in reply.message


@pytest.mark.parametrize(
    "events",
    [
        [word('{"name": "'), word("@").replace(b"@", b'\xff\\"'), word('", "age": 1}')],
        [word(GOOD), samples.chunk({"content": 5})],
        [word(GOOD), STOP, word(GOOD)],
        [word('Perhaps:\n{"name": "a", "age": 1}'), word("\n</think>I cannot say.")],
    ],
)
def test_no_text_of_a_stream_goes_unchecked_or_missing(gateway, upstream, events):
    upstream.script = lambda turn: turn.stream(ROLE, *events, STOP, DONE)
    error = events_in(gateway.post(request(stream=True)))[-1]["error"]
    assert error["code"] == "invalid_output"
    assert error["usage"]["total_tokens"] > 0


@pytest.mark.parametrize(("second", "status"), [(GOOD, 200), (BAD, 422)])
def test_a_call_after_a_finish_reason_is_kept_and_checked(gateway, upstream, sdks, second, status):
    events = [
        samples.chunk(
            {"tool_calls": [{"index": at, "id": f"c{at}", "function": {"name": "f", "arguments": each}}]},
            "tool_calls",
        )
        for at, each in enumerate([GOOD, second])
    ]
    upstream.script = lambda turn: turn.stream(ROLE, *events, DONE)
    body = request(stream=True, tools=TOOLS)
    assert gateway.post(body, headers=HELD).status == status
    if status == 200:
        assert heard(sdks, CHAT, body) == ("", [GOOD, GOOD])


def test_text_after_a_stop_reason_is_a_violation(gateway, upstream):
    *events, last = samples.messages_stream(GOOD)
    upstream.script = lambda turn: turn.stream(*events, events[2], last)
    reply = gateway.post(request(MESSAGES, stream=True), MESSAGES)
    assert (text_of(reply), events_in(reply)[-1]["type"]) == (GOOD, "error")


def two_texts_in_messages(first):
    blocks = [{"type": "text", "text": first}, {"type": "thinking", "thinking": "Hm"}]
    blocks.append({"type": "text", "text": GOOD})
    start, *_, reason, stop = samples.messages_stream()
    events = [
        samples.event({"type": f"content_block_{kind}", "index": at, "content_block": block}, named=True)
        for at, block in enumerate(blocks)
        for kind in ("start", "stop")
    ]
    return samples.message(content=blocks), [start, *events, reason, stop]


def two_texts_in_responses(first):
    whole = samples.response(output=[samples.response(each)["output"][0] for each in (first, GOOD)])
    events = [
        {"type": f"response.output_item.{kind}", "output_index": at, "item": item}
        for at, item in enumerate(whole["output"])
        for kind in ("added", "done")
    ]
    events.append({"type": "response.completed", "response": whole | {"output": []}})
    return whole, [samples.event(each, named=True) for each in events]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", [MESSAGES, RESPONSES])
def test_a_second_text_passes_only_where_tools_were_offered(gateway, upstream, path, stream):
    for first in ("Let me see.", GOOD):
        whole, events = (two_texts_in_messages if path == MESSAGES else two_texts_in_responses)(first)
        upstream.script = lambda turn, w=whole, e=events: turn.stream(*e) if stream else turn.reply(w)
        assert "only text" in gateway.post(request(path, stream=stream), path, HELD).message
        offering = request(path, stream=stream, tools=[strict_tool(path, SCHEMA)])
        assert gateway.post(offering, path, HELD).headers["x-warmgate-json"] == "valid"


def test_text_under_the_index_of_a_reasoning_item_is_checked(gateway, upstream):
    events = [
        event("response.created", response={}),
        event("response.output_item.added", output_index=0, item={"type": "reasoning"}),
        event("response.output_text.delta", output_index=0, delta=f"```json\n{GOOD}\n```"),
        event("response.completed", response=samples.response(f"```json\n{GOOD}\n```")),
    ]
    upstream.script = lambda turn: turn.stream(*events)
    assert text_of(gateway.post(request(RESPONSES, stream=True), RESPONSES)) == GOOD


def block_start(index):
    return event("content_block_start", index=index, content_block={"type": "text", "text": ""})


def block_text(index):
    return event("content_block_delta", index=index, delta={"type": "text_delta", "text": GOOD})


@pytest.mark.parametrize(
    ("path", "events"),
    [
        (MESSAGES, [block_text(0), block_start(0), block_text(0)]),
        (MESSAGES, [block_start(0), block_start(1), block_text(0), block_text(1)]),
        (MESSAGES, [block_start(0), block_text(0)] * 2),
        (RESPONSES, [event("response.output_text.delta", output_index=at, delta=GOOD) for at in (0, 1)]),
        (
            RESPONSES,
            [
                event("response.output_text.delta", output_index=0, delta="Well"),
                event("response.output_text.done", output_index=0, text="Well"),
                event("response.output_item.added", output_index=1, item={"type": "reasoning"}),
            ],
        ),
    ],
    ids=[
        "before its block",
        "two open blocks",
        "a block begun twice",
        "two open items",
        "only in the deltas",
    ],
)
def test_text_beside_a_valid_answer_makes_it_invalid(gateway, upstream, path, events):
    first, *last = {
        MESSAGES: [
            event("message_start", message={}),
            event("message_delta", delta={"stop_reason": "end_turn"}),
            event("message_stop"),
        ],
        RESPONSES: [
            event("response.created", response={}),
            event("response.completed", response=samples.response(GOOD)),
        ],
    }[path]
    upstream.script = lambda turn: turn.stream(first, *events, *last)
    assert gateway.post(request(path, stream=True), path, HELD).status == 422
