"""What the three APIs' checks share.

- Text passes as it comes, less its wrapping. An event that needs no change keeps its bytes.
- An event that closes a text waits until that is known to be valid, cut off, refused, or no answer.
"""

import re
from abc import ABC, abstractmethod
from contextlib import suppress

import msgspec
from msgspec import Raw

from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.sse import event_data, names_an_error, write_event
from warmgate.dialects.translation.requests.raw_objects import Members, encoded, members, text
from warmgate.structured.contracts import Contract
from warmgate.structured.replies import is_set, object_in
from warmgate.structured.schemas import Problem
from warmgate.structured.schemas.syntax import STRING
from warmgate.structured.streams.lane import Lane
from warmgate.structured.verdicts import Ending, Findings, ViolationError

MAX_LANES = 1024
_MOST_MOULDS = 8
_text_field = re.compile(rb'"(?:content|text|partial_json)": ?(%b)' % STRING.encode()).search
_decode_text = msgspec.json.Decoder(str).decode
_before_data = re.compile(rb"(?:event: ?[\w.]+\n)?data: ?").match


class StreamCheck(ABC):
    def __init__(self, contract: Contract, may_call: bool = True) -> None:
        self.findings = Findings(may_call)
        self.is_ending = False  # the upstream has said all that it will, though its usage may yet come
        self._contract = contract
        self._is_over = False
        self._out: list[bytes] = []
        self._mould: tuple[bytes, bytes, Lane] | None = None  # the bytes around the text of the last delta
        self._moulds_left = _MOST_MOULDS

    def feed(self, events: bytes) -> bytes:
        """Takes whole events. Raises ViolationError, and `passed` then gives those that came before it."""
        if self._mould is not None:
            before, after, lane = self._mould
            if events.startswith(before) and events.endswith(after):
                try:
                    piece = _decode_text(events[len(before) : -len(after)])
                except UNREADABLE:
                    pass
                else:
                    if (json := lane.feed(piece)) is piece:
                        return events
                    return before + msgspec.json.encode(json) + after if json else b""
        if self._is_over:
            return events
        if (one := self._pass_delta(events)) is not None:
            return one
        if b"\r" in events:
            events = events.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        for lines in filter(None, events.split(b"\n\n")):
            event = lines + b"\n\n"
            if self._is_over:
                self._out.append(event)
            elif (one := self._pass_delta(event)) is not None:
                self._out.append(one)
            else:
                self._read(event)
        return self.passed()

    def finish(self) -> bytes:
        """At the end of the stream, which may not have said why it ended. Raises ViolationError."""
        self._mould = None
        if not self._is_over:
            self._is_over = self.is_ending = True
            self._end()
        return self.passed()

    def passed(self) -> bytes:
        out, self._out = self._out, []
        return b"".join(out)

    def _pass_delta(self, event: bytes) -> bytes | None:
        """None unless it is one event, with nothing but more text."""
        if (start := _before_data(event)) is None:
            return None
        try:
            lane, piece = self._read_delta(data := event[start.end() :])
        except (*UNREADABLE, KeyError):
            return None
        if lane is not None and self._mould is None and self._moulds_left:
            self._moulds_left -= 1
            self._mould = self._mould_of(event, start.end(), lane)
        if lane is None or (json := lane.feed(piece)) == piece:
            return event
        return self._written(self._with_delta(members(Raw(data)), json)) if json else b""

    def _mould_of(self, event: bytes, data_start: int, lane: Lane) -> tuple[bytes, bytes, Lane] | None:
        """Most servers write each delta the same but for its text, which can then be read alone."""
        if (found := _text_field(event)) is not None:
            before, after = event[: found.start(1)], event[found.end(1) :]
            with suppress(*UNREADABLE, KeyError):
                if (
                    self._read_delta(before[data_start:] + b'"\\u0000"' + after) == (lane, "\0")
                    and b"\\u0000" not in event
                ):
                    return before, after, lane
        return None

    def _read(self, event: bytes) -> None:
        self._mould = None  # any other event may end or change its lane
        data = b"\n".join(event_data(event))
        fields = object_in(data)
        if names_an_error(event) or is_set(fields.get("error")) or text(fields.get("type")) == "error":
            self._is_over = True
            self.findings.note_ending(Ending.FAILED)
        elif data.startswith(b"[DONE]"):
            self._is_over = self.is_ending = True
            self._end()
        elif fields:
            self._read_event(event, fields)
            return
        elif data:  # a more lenient parser might find text in it
            raise ViolationError([Problem("", "an event of the stream is not a JSON object in UTF-8")], "")
        self._out.append(event)

    def _written(self, fields: Members) -> bytes:
        name = re.sub(r"[^\w.]", "", text(fields.get("type")) or "", flags=re.ASCII)
        return write_event(bytes(encoded(fields)).replace(b"\n", b" "), name.encode())

    def _lane_for(self, tool: str | None, open_lanes: int) -> Lane | None:
        schema = self._contract.text if tool is None else self._contract.tools.get(tool)
        if open_lanes >= MAX_LANES:
            raise ViolationError([Problem("", f"it has over {MAX_LANES:,} choices, blocks or calls")], "")
        return None if schema is None else Lane(schema, tool, tool is None and self.findings.may_call)

    @abstractmethod
    def _read_delta(self, data: bytes) -> tuple[Lane | None, str]:
        """Its lane, if it is checked, and its text. Raises KeyError or UNREADABLE for any other event."""

    @abstractmethod
    def _with_delta(self, fields: Members, piece: str) -> Members: ...

    @abstractmethod
    def _read_event(self, event: bytes, fields: Members) -> None: ...

    @abstractmethod
    def _end(self) -> None: ...


def index_in(fields: Members, name: str) -> int:
    written = bytes(fields.get(name, b""))
    return int(written) if written.isdigit() and len(written) < 10 else 0
