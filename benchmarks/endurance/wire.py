"""A text as a reply of each API, and back. None of it comes from the gateway's own code."""

import json
from typing import Any

Json = dict[str, Any]
PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
_USAGE = {"input_tokens": 20, "output_tokens": 500}
_CHAT_USAGE = {"prompt_tokens": 20, "completion_tokens": 500, "total_tokens": 520}


def request(api: str, model: str, question: str, **fields: object) -> Json:
    if api == "responses":
        return {"model": model, "input": question, "max_output_tokens": 900, **fields}
    return {"model": model, "messages": [{"role": "user", "content": question}], "max_tokens": 900, **fields}


def plain(api: str, serial: int, text: str) -> Json:
    if api == "chat":
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return _head("chatcmpl", serial, object="chat.completion", choices=[choice], usage=_CHAT_USAGE)
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant"}
    if api == "messages":
        content = [{"type": "text", "text": text}]
        return message | {"model": "m", "content": content, "stop_reason": "end_turn", "usage": _USAGE}
    item = message | {
        "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }
    usage = _USAGE | {"total_tokens": 520}
    return _head("resp", serial, object="response", status="completed", output=[item], usage=usage)


def streamed(api: str, serial: int, pieces: list[str]) -> list[bytes]:
    if api == "chat":
        return [
            *(b"data: %s\n\n" % json.dumps(c).encode() for c in _chunks(serial, pieces)),
            b"data: [DONE]\n\n",
        ]
    events = (_message_events if api == "messages" else _response_events)(serial, pieces)
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


def text_of_plain(api: str, reply: Json) -> str:
    if api == "chat":
        return reply["choices"][0]["message"]["content"]
    holders = [reply] if api == "messages" else reply["output"]
    return "".join(part.get("text", "") for holder in holders for part in holder.get("content", ()))


def text_of_stream(body: str) -> tuple[str, str]:
    """With how it ended: `well`, `error` or `silently`."""
    pieces, ending = [], "silently"
    for data in (line[6:] for line in body.splitlines() if line.startswith("data: ")):
        event = {"type": "done"} if data == "[DONE]" else json.loads(data)
        kind = event.get("type")
        if event.get("error") or kind in ("error", "response.failed"):
            return "".join(pieces), "error"
        if kind in ("done", "message_stop", "response.completed"):
            ending = "well"
        elif kind == "content_block_delta":
            pieces.append(event["delta"]["text"])
        elif kind == "response.output_text.delta":
            pieces.append(event["delta"])
        pieces.extend(choice["delta"].get("content") or "" for choice in event.get("choices", ()))
    return "".join(pieces), ending


def _head(prefix: str, serial: int, **fields: object) -> Json:
    return {"id": f"{prefix}_{serial}", "created": 1, "model": "m", **fields}


def _chunks(serial: int, pieces: list[str]) -> list[Json]:
    head = _head("chatcmpl", serial, object="chat.completion.chunk")
    steps = [({"role": "assistant"}, None), *(({"content": piece}, None) for piece in pieces), ({}, "stop")]
    return [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps]


def _message_events(serial: int, pieces: list[str]) -> list[Json]:
    deltas = [{"type": "text_delta", "text": piece} for piece in pieces]
    return [
        {
            "type": "message_start",
            "message": plain("messages", serial, "") | {"content": [], "stop_reason": None},
        },
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": _USAGE},
        {"type": "message_stop"},
    ]


def _response_events(serial: int, pieces: list[str]) -> list[Json]:
    whole = plain("responses", serial, "".join(pieces))
    item = whole["output"][0]
    part, place = item["content"][0], {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        {
            "type": "response.created",
            "response": whole | {"status": "in_progress", "output": [], "usage": None},
        },
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.content_part.added", **place, "part": part | {"text": ""}},
        *({"type": "response.output_text.delta", **place, "delta": piece} for piece in pieces),
        {"type": "response.output_text.done", **place, "text": part["text"]},
        {"type": "response.content_part.done", **place, "part": part},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return [event | {"sequence_number": number} for number, event in enumerate(events)]
