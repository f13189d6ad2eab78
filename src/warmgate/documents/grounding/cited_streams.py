"""Adds citations to a stream, each text's just before it closes. Nothing is held back."""

from abc import ABC, abstractmethod
from collections import defaultdict

from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.core.units import MB
from warmgate.dialects.sse import Framer, event_data, write_event
from warmgate.dialects.translation.requests.raw_objects import Members, elements, encoded, members, text
from warmgate.documents.grounding.citations import Json, Sources, citations_for, search_call
from warmgate.documents.grounding.cited_replies import cited_holder, cited_part, cited_response, with_more

# Marks further into an answer than this are not seen.
_MOST_TEXT = 4 * MB


class CitedStream(ABC):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._framer = Framer()
        self._texts: defaultdict[bytes, list[str]] = defaultdict(list)
        self._room = _MOST_TEXT

    def feed(self, chunk: bytes, now: float) -> bytes:
        events = self._framer.feed(chunk).replace(b"\r\n", b"\n").split(b"\n\n")
        return b"".join(self._event(event + b"\n\n") for event in events if event.strip())

    def tick(self, now: float) -> bytes:
        return b""

    def finish(self) -> bytes:
        return bytes(self._framer.partial)

    def _event(self, event: bytes) -> bytes:
        fields = members(Raw(b"".join(event_data(event))))
        return (self._edited(fields, event) if fields else None) or event

    def _note(self, index: Raw | None, piece: str | None) -> None:
        if piece and self._room > 0:
            self._room -= len(piece) + 64
            self._texts[bytes(index or b"0")].append(piece)

    def _citations(self, api: Api, index: Raw | None) -> list[Json]:
        return citations_for(api, "".join(self._texts.pop(bytes(index or b"0"), ())), self._sources)

    @abstractmethod
    def _edited(self, fields: Members, event: bytes) -> bytes | None:
        """None leaves the event as it is."""


class _Chat(CitedStream):
    def _edited(self, fields: Members, event: bytes) -> bytes | None:
        choices, is_changed = [members(each) for each in elements(fields.get("choices"))], False
        for choice in choices:
            delta = members(choice.get("delta"))
            self._note(choice.get("index"), text(delta.get("content")))
            if text(choice.get("finish_reason")) and (found := self._citations("chat", choice.get("index"))):
                choice["delta"], is_changed = encoded(with_more(delta, "annotations", found)), True
        return write_event(bytes(encoded(fields | {"choices": encoded(choices)}))) if is_changed else None


class _Messages(CitedStream):
    def _edited(self, fields: Members, event: bytes) -> bytes | None:
        kind, index = text(fields.get("type")), fields.get("index")
        if kind != "content_block_stop":
            self._note(index, text(members(fields.get("delta") or fields.get("content_block")).get("text")))
            return None
        deltas = (
            {"type": "citations_delta", "citation": each} for each in self._citations("messages", index)
        )
        events = (
            encoded({"type": "content_block_delta", "index": index, "delta": delta}) for delta in deltas
        )
        return b"".join(write_event(bytes(each), b"content_block_delta") for each in events) + event


class _Responses(CitedStream):
    """The search is the first item, so the others move up by one, and every event is numbered anew."""

    _sent = 0
    _has_searched = False

    def _edited(self, fields: Members, event: bytes) -> bytes | None:
        kind, sources, before = text(fields.get("type")) or "", self._sources, list[Json]()
        if not (kind.startswith("response.") and kind.isascii() and kind.isprintable()):
            return None
        if sources.call_id is not None:
            if not (
                self._has_searched or kind in ("response.created", "response.queued", "response.in_progress")
            ):
                self._has_searched, before = True, self._search_events()
            if (index := bytes(fields.get("output_index", b""))).isdigit() and len(index) < 10:
                fields["output_index"] = encoded(int(index) + 1)
        if kind == "response.output_text.done":
            place: dict[str, object] = {
                name: fields[name] for name in ("item_id", "output_index", "content_index") if name in fields
            }
            before += [
                {
                    "type": "response.output_text.annotation.added",
                    **place,
                    "annotation_index": at,
                    "annotation": each,
                }
                for at, each in enumerate(citations_for("responses", text(fields.get("text")) or "", sources))
            ]
        elif kind == "response.content_part.done":
            fields["part"] = encoded(cited_part("responses", members(fields.get("part")), sources))
        elif kind == "response.output_item.done":
            fields["item"] = encoded(cited_holder("responses", members(fields.get("item")), sources))
        elif "response" in fields:
            fields["response"] = encoded(cited_response(members(fields["response"]), sources))
        return b"".join(map(self._numbered, [*before, {**fields, "type": kind}]))

    def _search_events(self) -> list[Json]:
        stages = ("in_progress", "searching", "completed")
        place = {"output_index": 0, "item_id": self._sources.call_id}
        return [
            {
                "type": "response.output_item.added",
                "output_index": 0,
                "item": search_call(self._sources, False),
            },
            *({"type": f"response.file_search_call.{stage}", **place} for stage in stages),
            {"type": "response.output_item.done", "output_index": 0, "item": search_call(self._sources)},
        ]

    def _numbered(self, event: Json) -> bytes:
        self._sent += 1
        return write_event(
            bytes(encoded(event | {"sequence_number": self._sent - 1})), event["type"].encode()
        )


def cited_stream(api: Api, sources: Sources) -> CitedStream:
    return (
        _Chat(sources) if api == "chat" else _Messages(sources) if api == "messages" else _Responses(sources)
    )
