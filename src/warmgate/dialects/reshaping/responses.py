"""OpenAI's Responses, from a response to events and back.

A stream's last event holds the whole response, so assembling only has to prove that the events before it
said nothing more.
"""

from collections import defaultdict
from collections.abc import Iterator
from types import MappingProxyType

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.reshaping.fields import (
    NO_ITEMS,
    NO_TEXT,
    NULL,
    Fields,
    has,
    is_empty,
    items_in,
    named_event,
    objects_in,
    read_object,
    require,
    reset,
    text_in,
)
from warmgate.dialects.reshaping.response_items import (
    ANNOTATION_ADDED,
    CONTENT,
    KINDS,
    PART_TEXTS,
    SUMMARY,
    Event,
    item_events,
)

_TEXTS = (*PART_TEXTS.values(), *(kind.text for kind in KINDS.values() if kind.text))
_DELTA_FIELDS = MappingProxyType({f"{text.event}.delta": text.field for text in _TEXTS})
_DONE_FIELDS = MappingProxyType({f"{text.event}.done": text.field for text in _TEXTS})
_SNAPSHOTS = frozenset(
    f"{name}.{moment}"
    # The last is vLLM's name for a part of a reasoning item's content.
    for name in ("response.output_item", CONTENT.event, SUMMARY.event, "response.reasoning_part")
    for moment in ("added", "done")
)
_NO_NEWS = frozenset(
    {"keepalive", "response.created", "response.queued", "response.in_progress"}
    | {
        f"response.{name}.{stage}"
        for name, kind in KINDS.items()
        for stage in (*kind.stages, "completed", "failed")
        if kind.stages
    }
)

_Place = tuple[int | None, int | None, int | None]  # an item, and a part of its content or its summary


class _Event(Struct, gc=False):
    type: str
    output_index: int | None = None
    content_index: int | None = None
    summary_index: int | None = None
    delta: str = ""
    logprobs: Raw = NULL
    item: Fields | None = None
    part: Fields | None = None


_read_event = msgspec.json.Decoder(_Event).decode


def stream(response: Fields) -> Iterator[bytes]:
    for number, (kind, fields) in enumerate(_events(response)):
        yield named_event(kind, {"sequence_number": number, **fields})


def _events(response: Fields) -> Iterator[Event]:
    require(has(response, "id"))
    unfinished = reset(response, output_text=NO_TEXT, usage=None, completed_at=None, incomplete_details=None)
    started = {"response": unfinished | {"status": "in_progress", "output": NO_ITEMS}}
    yield "response.created", started
    yield "response.in_progress", started
    for index, item in enumerate(objects_in(response, "output")):
        yield from item_events(item, index)
    yield f"response.{text_in(response, 'status')}", {"response": response}


def assemble(events: list[bytes]) -> Fields:
    closing = read_object(events[-1])
    require(text_in(closing, "type") in ("response.completed", "response.incomplete"))
    response = read_object(closing.get("response", NULL))
    audit = _Audit(response)
    for data in events[:-1]:
        audit.read(data)
    audit.finish()
    return response


class _Audit:
    """Raises LossError if the events hold something that the response lacks."""

    def __init__(self, response: Fields) -> None:
        self._holders: dict[_Place, Fields] = {}
        for at, item in enumerate(objects_in(response, "output")):
            self._holders[at, None, None] = item
            if text_in(item, "type") in ("message", "reasoning"):
                for index, part in enumerate(objects_in(item, CONTENT.field)):
                    self._holders[at, index, None] = part
                for index, part in enumerate(objects_in(item, SUMMARY.field)):
                    self._holders[at, None, index] = part
        self._deltas: dict[tuple[_Place, str], list[str]] = defaultdict(list)
        self._whole_texts: dict[tuple[_Place, str], str] = {}
        self._annotations: dict[_Place, int] = defaultdict(int)

    def read(self, data: bytes) -> None:
        event = _read_event(data)
        if event.type in _NO_NEWS:
            return
        place = (event.output_index, event.content_index, event.summary_index)
        require(place in self._holders)
        holder = self._holders[place]
        require(is_empty(event.logprobs) or has(holder, "logprobs"))
        if field := _DELTA_FIELDS.get(event.type):
            self._deltas[place, field].append(event.delta)
        elif field := _DONE_FIELDS.get(event.type):
            self._whole_texts[place, field] = text_in(read_object(data), field)
        elif event.type == ANNOTATION_ADDED:
            self._annotations[place] += 1
        else:
            # Values are not compared: a status moves on, and reasoning is encrypted anew each time.
            snapshot = event.item or event.part or {}
            require(event.type in _SNAPSHOTS and snapshot.get("type") == holder.get("type"))
            require(all(has(holder, name) for name in snapshot if name != "status" and has(snapshot, name)))

    def finish(self) -> None:
        texts = [(key, "".join(deltas)) for key, deltas in self._deltas.items()]
        for (place, field), text in (*texts, *self._whole_texts.items()):
            require(text == text_in(self._holders[place], field))
        for place, count in self._annotations.items():
            require(count <= len(items_in(self._holders[place], "annotations")))
