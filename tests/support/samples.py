"""Small requests and replies in each API."""

import base64
import json
import struct
import uuid

CHAT = "/v1/chat/completions"
MESSAGES = "/v1/messages"
RESPONSES = "/v1/responses"
EMBEDDINGS = "/v1/embeddings"
DONE = b"data: [DONE]\n\n"


def ask(text="Hello", model="m", **fields):
    """A body that the gateway takes on any route."""
    return {"model": model, "messages": [{"role": "user", "content": text}], **fields}


def event(data, named=False):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def chunk(delta=None, finish=None, index=0, **fields):
    choice = {"index": index, "delta": delta or {}, "finish_reason": finish}
    shape = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return event({**shape, "choices": [choice], **fields})


def word(text):
    return chunk({"content": text})


ROLE = chunk({"role": "assistant", "content": ""})
STOP = chunk(finish="stop")


def chat_stream(*words):
    return [ROLE, *map(word, words), STOP, DONE]


def completion(text="Hi", finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def message(text="Hi", **fields):
    shape = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return {**shape, "content": [{"type": "text", "text": text}], "usage": usage, **fields}


def messages_stream(*words):
    events = [
        {"type": "message_start", "message": message(content=[], stop_reason=None)},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": w}}
            for w in words
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]
    return [event(each, named=True) for each in events]


def response(text="Hi", **fields):
    name = uuid.uuid4().hex
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"id": f"msg_{name}", "type": "message", "role": "assistant", "content": [part]}
    return {"id": f"resp_{name}", "object": "response", "status": "completed", "output": [item], **fields}


def responses_stream(*words):
    whole = response("".join(words))
    place = {"item_id": whole["output"][0]["id"], "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": whole["output"][0]},
        *({"type": "response.output_text.delta", **place, "delta": w} for w in words),
        {"type": "response.completed", "response": whole},
    ]
    return [event({**each, "sequence_number": at}, named=True) for at, each in enumerate(events)]


def embeddings(request):
    """Each vector starts with the length of its input."""
    inputs = request.get("input", "")
    vectors = [[float(len(each)), 0.5] for each in ([inputs] if isinstance(inputs, str) else inputs)]
    if request.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack("<2f", *each)).decode() for each in vectors]
    data = [{"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(vectors)]
    usage = {"prompt_tokens": len(data), "total_tokens": len(data)}
    return {"object": "list", "data": data, "model": "m", "usage": usage}


STREAMS = {CHAT: chat_stream, MESSAGES: messages_stream, RESPONSES: responses_stream}


def answer(turn):
    """A good reply in the API that was called, different every time."""
    path, text = turn.target.partition("?")[0], uuid.uuid4().hex
    if path in STREAMS and turn.json.get("stream"):
        turn.stream(*STREAMS[path]("Answer ", text))
    elif path in STREAMS:
        turn.reply({CHAT: completion, MESSAGES: message, RESPONSES: response}[path](text))
    elif path == EMBEDDINGS:
        turn.reply(embeddings(turn.json))
    elif path.endswith("/count_tokens"):
        turn.reply({"input_tokens": 7})
    elif path == "/v1/models":
        turn.reply({"data": [{"id": "small"}, {"id": "large"}]})
    elif path == "/v1/conversations":
        turn.reply({"id": f"conv_{text}", "object": "conversation"})
    else:
        turn.reply({"seen": path})
