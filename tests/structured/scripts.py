"""An upstream that says the same in any API, streamed or not, and the official SDKs' reading of it."""

import json

from tests.support import samples
from tests.support.samples import CHAT, MESSAGES, RESPONSES

_REASONS = {
    CHAT: {"stop": "stop", "call": "tool_calls", "length": "length"},
    MESSAGES: {"stop": "end_turn", "call": "tool_use", "length": "max_tokens"},
}


def _pieces(text):
    return [text[at : at + 5] for at in range(0, len(text), 5)]


def _chat(text, calls, ending):
    whole = samples.completion(text or None, _REASONS[CHAT][ending])
    whole["usage"] = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}
    events = [samples.ROLE, *map(samples.word, _pieces(text))]
    for at, (name, arguments) in enumerate(calls):
        call = {"id": f"call_{at}", "type": "function", "function": {"name": name, "arguments": arguments}}
        whole["choices"][0]["message"].setdefault("tool_calls", []).append(call)
        deltas = [call | {"function": {"name": name, "arguments": ""}}]
        deltas += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
        events += [samples.chunk({"tool_calls": [each | {"index": at}]}) for each in deltas]
    return whole, [*events, samples.chunk(finish=_REASONS[CHAT][ending], usage=whole["usage"]), samples.DONE]


def _messages(text, calls, ending):
    reason = _REASONS[MESSAGES][ending]
    whole = samples.message(content=[], stop_reason=reason)
    events = [{"type": "message_start", "message": samples.message(content=[], stop_reason=None)}]
    for at, (name, said) in enumerate([*([(None, text)] if text else []), *calls]):
        if name is None:
            block, kind, field = {"type": "text", "text": ""}, "text_delta", "text"
            whole["content"].append(block | {"text": said})
        else:
            block = {"type": "tool_use", "id": f"toolu_{at}", "name": name, "input": {}}
            kind, field = "input_json_delta", "partial_json"
            whole["content"].append(block | {"input": _object_or_text(said)})
        events.append({"type": "content_block_start", "index": at, "content_block": block})
        for piece in _pieces(said):
            events.append({"type": "content_block_delta", "index": at, "delta": {"type": kind, field: piece}})
        events.append({"type": "content_block_stop", "index": at})
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 1}})
    return whole, [samples.event(each, named=True) for each in [*events, {"type": "message_stop"}]]


def _object_or_text(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def _responses(text, calls, ending):
    whole = samples.response(text, usage={"input_tokens": 5, "output_tokens": 2, "total_tokens": 7})
    whole["output"] = whole["output"] if text else []
    for at, (name, arguments) in enumerate(calls):
        call = {"type": "function_call", "id": f"fc_{at}", "call_id": f"call_{at}", "name": name}
        whole["output"].append(call | {"arguments": arguments})
    events = [("created", {"response": whole | {"status": "in_progress", "output": []}})]
    for at, item in enumerate(whole["output"]):
        place = {"item_id": item["id"], "output_index": at}
        if item["type"] == "message":
            part, place = item["content"][0], place | {"content_index": 0}
            events.append(("output_item.added", {"output_index": at, "item": item | {"content": []}}))
            events.append(("content_part.added", place | {"part": part | {"text": ""}}))
            events += [("output_text.delta", place | {"delta": piece}) for piece in _pieces(text)]
            events.append(("output_text.done", place | {"text": text}))
            events.append(("content_part.done", place | {"part": part}))
        else:
            said = item["arguments"]
            events.append(("output_item.added", {"output_index": at, "item": item | {"arguments": ""}}))
            events += [("function_call_arguments.delta", place | {"delta": each}) for each in _pieces(said)]
            events.append(("function_call_arguments.done", place | {"arguments": said}))
        events.append(("output_item.done", {"output_index": at, "item": item}))
    if ending == "length":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events.append((whole["status"], {"response": whole}))
    return whole, [
        samples.event({"type": f"response.{kind}", **fields, "sequence_number": at}, named=True)
        for at, (kind, fields) in enumerate(events)
    ]


def say(turn, text="", calls=(), ending=None):
    write = {CHAT: _chat, MESSAGES: _messages, RESPONSES: _responses}[turn.target]
    whole, events = write(text, calls, ending or ("call" if calls else "stop"))
    if turn.json.get("stream"):
        turn.stream(*events)
    else:
        turn.reply(whole)


def strict_tool(path, schema):
    tool = {"name": "f", "strict": True}
    return {
        CHAT: {"type": "function", "function": tool | {"parameters": schema}},
        RESPONSES: {"type": "function", **tool, "parameters": schema},
        MESSAGES: tool | {"input_schema": schema},
    }[path]


def heard(sdks, path, body, headers=None):
    """The text, and the arguments of each call. In a stream, all that repeats them must agree."""
    gpt, claude = sdks
    body = dict(body, extra_headers=headers)
    body["extra_body"] = {"temperature": body.pop("temperature")}
    if path == CHAT:
        return _heard_in_chat(gpt, body)
    return _heard_in_responses(gpt, body) if path == RESPONSES else _heard_in_messages(claude, body)


def _heard_in_chat(gpt, body):
    reply = gpt.chat.completions.create(**body)
    if not body.get("stream"):
        message = reply.choices[0].message
        return message.content or "", [call.function.arguments for call in message.tool_calls or ()]
    text, calls = "", {}
    for delta in (choice.delta for chunk in reply for choice in chunk.choices):
        text += delta.content or ""
        for call in delta.tool_calls or ():
            calls[call.index] = calls.get(call.index, "") + (call.function.arguments or "")
    return text, list(calls.values())


def _heard_in_responses(gpt, body):
    reply = gpt.responses.create(**body)
    if body.get("stream"):
        events = list(reply)
        assert events[-1].type in ("response.completed", "response.incomplete")
        reply = events[-1].response
        for at, item in enumerate(reply.output):
            own = [each for each in events if getattr(each, "output_index", None) == at]
            said = "".join(each.delta for each in own if each.type.endswith(".delta"))
            for each in (item, own[-1].item):
                assert said == (each.content[0].text if each.type == "message" else each.arguments)
    return reply.output_text, [item.arguments for item in reply.output if item.type == "function_call"]


def _heard_in_messages(claude, body):
    if body.pop("stream", False):
        with claude.messages.stream(**body) as stream:
            content = stream.get_final_message().content
    else:
        content = claude.messages.create(**body).content
    calls = [json.dumps(block.input, ensure_ascii=False) for block in content if block.type == "tool_use"]
    return "".join(block.text for block in content if block.type == "text"), calls
