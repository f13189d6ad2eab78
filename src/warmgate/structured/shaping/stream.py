"""Shapes one caller's stream of server-sent events. An event that needs no change keeps its bytes."""

import codecs
import re

import msgspec

from warmgate.core.config.schema import Api
from warmgate.dialects.sse import Framer, event_data, names_an_error, write_event
from warmgate.structured.shaping.chat_editor import ChatEditor
from warmgate.structured.shaping.contents import Json, decoded
from warmgate.structured.shaping.editor import Editor
from warmgate.structured.shaping.messages_editor import MessagesEditor
from warmgate.structured.shaping.options import Options, Stamp
from warmgate.structured.shaping.responses_editor import ResponsesEditor

# While code is held the upstream is not silent, so nothing else would keep the caller's connection alive.
KEEP_ALIVE_SECONDS = 10.0
_KEEP_ALIVE = b": keep-alive\n\n"
_EVENT = re.compile(rb"[\r\n]+|.+?(?:\n\r?\n|\r\r|\Z)", re.DOTALL)


class StreamShaper:
    def __init__(self, api: Api, options: Options, stamp: Stamp, max_hold: float) -> None:
        self._editor = _editor(api, options, stamp)
        self._names_events = api != "chat"
        self._max_hold = max_hold
        self._framer = Framer()
        self._last_write: float | None = None

    @property
    def due(self) -> float | None:
        """When `tick` next has something to send. Any call may change it."""
        if (since := self._editor.held_since) is not None:
            return since + self._max_hold
        if self._last_write is not None and self._editor.is_holding:
            return self._last_write + KEEP_ALIVE_SECONDS
        return None

    def feed(self, chunk: bytes, now: float) -> bytes:
        """What to send for the next bytes of the stream: whole events, or nothing."""
        shaped = b"".join(self._shape(event, now) for event in _EVENT.findall(self._framer.feed(chunk)))
        if shaped:
            self._last_write = now
        return shaped + self.tick(now)

    def tick(self, now: float) -> bytes:
        """The text that has been held for too long."""
        if (due := self.due) is None or now < due:
            return b""
        self._last_write = now
        if (since := self._editor.held_since) is None:
            return _KEEP_ALIVE
        # Rounding must not leave behind the very text that set the deadline.
        return self._written(self._editor.release(max(now - self._max_hold, since)))

    def finish(self) -> bytes:
        """What is left when the stream ends, well or not."""
        unfinished, self._framer = bytes(self._framer.partial), Framer()
        return self._written(self._editor.close()) + unfinished

    def _shape(self, event: bytes, now: float) -> bytes:
        data = b"".join(event_data(event))
        if names_an_error(event) or data.startswith(b"[DONE]"):
            return self._written(self._editor.close()) + event
        if not data:
            return event
        if (fields := decoded(data)) is None:
            return self._written(self._editor.drain()) + event
        edit = self._editor.edit(fields, now)
        if edit.instead is not None:
            event = _replaced(event, edit.instead)
        return self._written(edit.before) + event + self._written(edit.after)

    def _written(self, events: list[Json]) -> bytes:
        return b"".join(
            write_event(msgspec.json.encode(each), each["type"].encode() if self._names_events else b"")
            for each in events
        )


def _editor(api: Api, options: Options, stamp: Stamp) -> Editor:
    if api == "chat":
        return ChatEditor(options, stamp)
    return MessagesEditor(stamp) if api == "messages" else ResponsesEditor(stamp)


def _replaced(event: bytes, events: list[Json]) -> bytes:
    """The first new event takes the old one's name, id and comments. With none, only comments stay."""
    lines = event.removeprefix(codecs.BOM_UTF8).splitlines()
    kept = [line + b"\n" for line in lines if line and not line.startswith(b"data:")]
    if events:
        return b"".join(kept + [write_event(msgspec.json.encode(each)) for each in events])
    return b"".join(line + b"\n" for line in kept if line.startswith(b":"))
