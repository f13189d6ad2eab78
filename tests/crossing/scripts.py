"""Calls in any API, and upstreams that give set answers."""

import json

from tests.support import samples
from tests.translation.reply_support import DONE, calling, chunk, completion, event, parsed
from tests.translation.request_support import ask

PATHS = {"chat": samples.CHAT, "responses": samples.RESPONSES, "messages": samples.MESSAGES}
TRANSLATED, DROPPED, UPSTREAM = "x-warmgate-translated", "x-warmgate-dropped", "x-warmgate-upstream"
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "sig+/=="}
ENCRYPTED = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAAA" + "x" * 20}
ARGUMENTS = '{"city":"Paris"}'


def model(*upstreams, **settings):
    return {"targets": [{"upstream": name} for name in upstreams], **settings}


def send(gateway, api, name, *turns, headers=None, **fields):
    return gateway.post(ask(api, *turns, model=name, **fields), PATHS[api], headers)


def response_of(reply):
    """The whole Response, whether or not it was streamed."""
    return reply.json if "json" in reply.headers["content-type"] else parsed(reply.body)[-1]["response"]


def replying(body, status=200):
    return lambda turn: turn.reply(body, status)


def streaming(*chunks):
    return lambda turn: turn.stream(*chunks)


def with_encrypted_reasoning(turn):
    whole = samples.response()
    whole["output"].insert(0, ENCRYPTED)
    _either(turn, whole, _responses_events(whole))


def weather_agent(turn):
    """Calls `weather`, and answers once it has been sent the result. As Claude, it thinks first."""
    if b"18 C" in turn.body:
        samples.answer(turn)
    elif turn.target == samples.CHAT:
        made = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
        events = [calling(0, "call_1", "weather", ARGUMENTS), chunk("tool_calls"), DONE]
        _either(turn, completion("tool_calls", tool_calls=[made]), events)
    elif turn.target == samples.MESSAGES:
        use = {"type": "tool_use", "id": "call_1", "name": "weather", "input": json.loads(ARGUMENTS)}
        whole = samples.message(content=[THINKING, use], stop_reason="tool_use")
        _either(turn, whole, _messages_events(whole))
    else:
        made = {"id": "fc_1", "call_id": "call_1", "name": "weather", "arguments": ARGUMENTS}
        whole = samples.response(output=[{"type": "function_call", **made}])
        _either(turn, whole, _responses_events(whole))


def _either(turn, whole, events):
    if turn.json.get("stream"):
        turn.stream(*events)
    else:
        turn.reply(whole)


def _messages_events(whole):
    thinking, use = whole["content"]
    yield event("message_start", message=whole | {"content": [], "stop_reason": None})
    yield event("content_block_start", index=0, content_block=thinking | {"thinking": "", "signature": ""})
    for field in ("thinking", "signature"):
        yield event("content_block_delta", index=0, delta={"type": f"{field}_delta", field: thinking[field]})
    yield event("content_block_stop", index=0)
    yield event("content_block_start", index=1, content_block=use | {"input": {}})
    yield event("content_block_delta", index=1, delta={"type": "input_json_delta", "partial_json": ARGUMENTS})
    yield event("content_block_stop", index=1)
    yield event("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 1})
    yield event("message_stop")


def _responses_events(whole):
    yield event("response.created", response=whole | {"status": "in_progress", "output": []})
    for at, item in enumerate(whole["output"]):
        yield event("response.output_item.added", output_index=at, item=item)
        yield event("response.output_item.done", output_index=at, item=item)
    yield event("response.completed", response=whole)
