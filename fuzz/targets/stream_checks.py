"""A stream that passes its schema's check holds valid JSON, and a shaped stream keeps its text.

The first byte chooses the API.
"""

import json
import operator

from fuzz.inputs import chance_of, pieces
from fuzz.replies import Streams, streams_in
from tests.translation.reply_support import APIS, calling, chunk, whole_events
from warmgate.dialects.sse import event_data
from warmgate.structured.contracts import Contract
from warmgate.structured.schemas import compile_schema
from warmgate.structured.shaping import Options, Stamp, StreamShaper
from warmgate.structured.streams import STREAM_CHECKS
from warmgate.structured.verdicts import Ending, ViolationError

WORDS = (b"\n\n", b"\r\n", b"event: error\n", b"data: [DONE]\n\n", rb"\ud83d", b"```", b"<think>", rb"\n")
_SCHEMA = compile_schema(b'{"type":"object","required":["a"],"additionalProperties":{"type":"array"}}')
_CONTRACT = Contract(_SCHEMA, _SCHEMA.standalone, {"f": _SCHEMA}, {}, 0)
_CHATS = (
    [chunk(content=each) for each in ('{"a"', ": [1", ",", "2]", "}")],
    [
        chunk(reasoning_content="Hm"),
        *(chunk(content=each) for each in ("So. It is:\n```json\n", '{"a":[],}', "\n```")),
    ],
    [chunk(content="Wait."), calling(0, "c", "f", '{"a":'), calling(0, arguments="[],}")],
)
_ENDS = ("message_stop", "response.completed")
_DELTA_FIELDS = {
    "text_delta": "text",
    "input_json_delta": "partial_json",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
}
_STREAMS = Streams(lambda api: streams_in(api, _CHATS))
seeds, mutate = _STREAMS.seeds, _STREAMS.mutate


def check(data):
    api, stream = APIS[sum(data[:1]) % 3], data[1:]
    check_schema(api, whole_events(stream))
    rng = chance_of(data)
    options = Options(16 if api == "chat" else None, blocks=api != "chat" or rng.random() < 0.5)
    shaper = StreamShaper(api, options, Stamp("tenant", "trace", "stream"), max_hold=2)
    shaped = (
        b"".join(shaper.feed(each, now) for now, each in enumerate(pieces(stream, rng))) + shaper.finish()
    )
    if stream.endswith(b"\n\n") and (text := text_in(api, stream)) is not None:
        assert text_in(api, shaped) == text


def check_schema(api, events):
    checker = STREAM_CHECKS[api](_CONTRACT, may_call=False)
    try:
        sent = b"".join(map(checker.feed, events)) + checker.finish()
    except ViolationError:
        return
    if checker.findings.ending is Ending.ANSWERED and (text := text_in(api, sent)):
        assert _SCHEMA.fits(text), text


def text_in(api, stream):
    """As a caller joins it, up to the closing event. None if an SDK would choke on the stream."""
    texts = []
    try:
        for data in event_data(stream):
            if data.startswith(b"[DONE]") or (event := json.loads(data)).get("type") in _ENDS:
                break
            texts += pieces_in(api, event)
        return "".join(texts).encode().decode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def pieces_in(api, event):
    if api == "chat":
        choices = [each for each in event["choices"] if operator.index(each["index"]) == 0]
        return [text for each in choices if (text := each["delta"].get("content")) is not None]
    if event["type"] == "content_block_delta":
        field = _DELTA_FIELDS[event["delta"]["type"]]
        if event["delta"].keys() != {"type", field}:
            raise KeyError(field)
        return [event["delta"][field]] if field == "text" else []
    return [event["delta"]] if event["type"] == "response.output_text.delta" else []
