"""Replies to start from, and what a translated one must be like."""

import random

from fuzz.inputs import strict_json
from fuzz.json_changes import Changer
from tests.translation.reply_support import APIS, DONE, calling, chunk, parsed, streamed, terms, whole_events
from warmgate.dialects.translation.terms import CallersTool

_TOOLS = {"patch": CallersTool("patch", is_custom=True), "files__open": CallersTool("open", "files")}
_USAGE = {"prompt_tokens": 90, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 64}}
_CITATION = {"type": "url_citation", "url_citation": {"url": "u", "start_index": 0, "end_index": 1}}
_DETAIL = {"type": "reasoning.text", "text": "Hm", "signature": "s", "index": 0}
_CHATS = (
    [chunk(reasoning_content="Hm"), chunk(content="你"), chunk(content="🙂", annotations=[_CITATION])],
    [chunk(content="<think>a"), chunk(content="</think>"), chunk(content=[{"type": "text", "text": "b"}])],
    [
        calling(0, "a", "f", '{"q":'),
        calling(1, "b", "patch", '{"input":"x'),
        calling(0, arguments="1}"),
        calling(1, arguments='\\n"}'),
    ],
    [chunk(reasoning="Hm", reasoning_details=[_DETAIL]), calling(0, "c", "files__open", "")],
    [chunk(refusal="No"), chunk("length", content="a")],
    [
        chunk(content="a"),
        b'data: {"error": {"message": "Busy", "code": 429, "type": "rate_limit_error"}}\n\n',
    ],
)


def streams_in(api, chats=_CHATS):
    for events in chats:
        stream = b"".join([chunk(role="assistant"), *events, chunk("stop", {"usage": _USAGE}), DONE])
        yield stream if api == "chat" else streamed([stream], "chat", api, tools=_TOOLS)[0]


class Streams:
    """Inputs whose first byte chooses an API, and changes to their events."""

    def __init__(self, examples_in):
        self._examples = [list(examples_in(api)) for api in APIS]
        self._changers = [Changer(map(parsed, streams)) for streams in self._examples]

    def seeds(self):
        return [bytes([at]) + each for at in range(9) for each in self._examples[at % 3]]

    def mutate(self, data, rng):
        api, events = sum(data[:1]) % 3, whole_events(data[1:]) or [b""]
        at, move = rng.randrange(len(events)), rng.randrange(6)
        if move == 0:
            del events[at]
        elif move < 3:
            events.insert(
                at, rng.choice(events if move == 1 else whole_events(rng.choice(self._examples[api])))
            )
        else:
            name, mark, fields = events[at].partition(b"data: ")
            events[at] = name + mark + self._changers[api].changed(fields.rstrip(), rng) + b"\n\n"
        return data[:1] + b"".join(events)


def terms_for(choice):
    """One for each other API. The byte chooses the upstream's API and the options."""
    upstream, rng = APIS[choice % 3], random.Random(choice)
    options = {
        "tools": _TOOLS,
        "schema_tool": rng.choice((None, None, "f")),
        "stop_sequences": rng.choice(((), ("a",))),
    }
    for name in ("lifts_think_tags", "shows_reasoning", "include_usage", "closing_event_optional"):
        options[name] = rng.random() < 0.6
    return [terms(upstream, caller, **options) for caller in APIS if caller != upstream]


def events_in(stream):
    """The JSON of each event that the gateway wrote, which is named by its type or not at all."""
    *events, rest = stream.split(b"\n\n")
    assert not rest
    assert b"\r" not in stream
    for event in events:
        *names, data = event.split(b"\n")
        assert data.startswith(b"data: ") or (data.startswith(b":") and not names)
        if data.startswith(b"data: {"):
            fields = strict_json(data.removeprefix(b"data: "))
            assert names in ([], [f"event: {fields.get('type')}".encode()])
            yield fields
