"""Small replies in each API, and ways to put them through the translation."""

import json
from itertools import pairwise, permutations

from warmgate.dialects.sse import event_data
from warmgate.dialects.translation.replies import StreamTranslator, translate_reply
from warmgate.dialects.translation.terms import ReplyTerms

APIS = ("chat", "responses", "messages")
DIRECTIONS = tuple(permutations(APIS, 2))
DONE = b"data: [DONE]\n\n"
ODD_VALUES = (None, 0, -1, 1e300, 10**30, True, "", "x", [], [None], [[]], [{}], {}, {"type": []}, "\ud83d")


def terms(upstream, caller, **changes):
    given = {"issuer": "up", "model": "asked", "unique": "ab12", "created": 7, "include_usage": True}
    return ReplyTerms(upstream_api=upstream, caller_api=caller, **given | changes)


def chunk(finish_reason=None, top=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    fields = {"object": "chat.completion.chunk", "model": "m", "choices": [choice], **(top or {})}
    return b"data: %b\n\n" % json.dumps(fields).encode()


def call(index=0, call_id=None, name=None, arguments=None, **more):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}, **more}


def calling(*arguments, **more):
    return chunk(tool_calls=[call(*arguments, **more)])


def completion(finish_reason="stop", top=None, **message):
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}], **(top or {})}


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields}, ensure_ascii=False)}\n\n".encode()


def texts(api, *pieces):
    """The events of a good stream of text: those before, those of the pieces, and those after."""
    if api == "chat":
        return [chunk(role="assistant")], [chunk(content=each) for each in pieces], [chunk("stop"), DONE]
    if api == "messages":
        return (
            [
                event("message_start", message={"model": "m", "content": []}),
                event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
            ],
            [
                event("content_block_delta", index=0, delta={"type": "text_delta", "text": each})
                for each in pieces
            ],
            [
                event("content_block_stop", index=0),
                event("message_delta", delta={"stop_reason": "end_turn"}),
                event("message_stop"),
            ],
        )
    item = {"type": "message", "id": "m1", "content": [{"type": "output_text", "text": "".join(pieces)}]}
    return (
        [
            event("response.created", response={"model": "m"}),
            event("response.output_item.added", output_index=0, item=item | {"content": []}),
        ],
        [event("response.output_text.delta", output_index=0, delta=each) for each in pieces],
        [
            event("response.output_item.done", output_index=0, item=item),
            event("response.completed", response={"status": "completed", "output": [item]}),
        ],
    )


def split(data, rng, cuts):
    places = sorted({0, len(data), *(rng.randrange(len(data)) for _ in range(cuts))})
    return [data[start:end] for start, end in pairwise(places)]


def damaged(value, rng):
    """`value` with one of its parts replaced."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.15:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
    value[key] = damaged(value[key], rng)
    return value


def whole_events(stream):
    return [each + b"\n\n" for each in stream.split(b"\n\n") if each]


def parsed(stream):
    return [json.loads(data) for data in event_data(stream) if data != b"[DONE]"]


def streamed(chunks, upstream, caller, closed_cleanly=True, **changes):
    """What the caller is sent, and the translator that wrote it."""
    translator = StreamTranslator(terms(upstream, caller, **changes))
    sent = [*map(translator.feed, chunks), translator.finish(closed_cleanly)]
    assert all(each.endswith(b"\n\n") for each in sent if each)
    return b"".join(sent), translator


def plain(body, upstream, caller, **changes):
    translated = translate_reply(json.dumps(body).encode(), terms(upstream, caller, **changes))
    return json.loads(translated.body), translated
