"""The check of a Responses stream.

Its closing events repeat the whole text, and agents act on them. So they wait until the item is known to be
valid or no answer, and then repeat what the deltas have said.
"""

from typing import Literal

import msgspec
from msgspec import Raw, Struct, field

from warmgate.dialects.translation.requests.raw_objects import Members, elements, encoded, members, text
from warmgate.structured.contracts import Contract
from warmgate.structured.demands import tool_key
from warmgate.structured.endings import ending_of, is_callers_tool
from warmgate.structured.replies import checked_response, is_commentary, reason_in, text_in
from warmgate.structured.streams.check import MAX_LANES, StreamCheck, index_in
from warmgate.structured.streams.lane import Lane
from warmgate.structured.verdicts import Ending, no_answer

_TEXT_DELTA, _ARGUMENTS_DELTA = "response.output_text.delta", "response.function_call_arguments.delta"
_CLOSINGS = frozenset(
    {"response.output_text.done", "response.content_part.done", "response.output_item.done"}
    | {"response.function_call_arguments.done"}
)
_ENDINGS = frozenset({"response.completed", "response.incomplete", "response.failed"})
_PLACE = ("item_id", "output_index", "content_index", "sequence_number")


class _DeltaEvent(Struct, gc=False):
    type: Literal["response.output_text.delta", "response.function_call_arguments.delta"]
    delta: str
    output_index: int = 0
    error: None = None


_decode_delta = msgspec.json.Decoder(_DeltaEvent).decode


class _Item(Struct):
    lane: Lane | None
    is_text: bool
    is_commentary: bool
    closings: list[tuple[bytes, Members]] = field(default_factory=list)

    @property
    def delta_type(self) -> str:
        return _TEXT_DELTA if self.is_text else _ARGUMENTS_DELTA


class ResponsesCheck(StreamCheck):
    def __init__(self, contract: Contract, may_call: bool = True) -> None:
        super().__init__(contract, may_call)
        self._open: dict[int, _Item] = {}  # those whose closing events have not been sent
        self._earlier_text = ""
        self._has_called = self._has_refused = self._has_answered = False

    def _read_delta(self, data: bytes) -> tuple[Lane | None, str]:
        event = _decode_delta(data)
        if (item := self._open[event.output_index]).is_text is not (event.type == _TEXT_DELTA):
            raise KeyError
        return item.lane, event.delta

    def _with_delta(self, fields: Members, piece: str) -> Members:
        return fields | {"delta": encoded(piece)}

    def _read_event(self, event: bytes, fields: Members) -> None:
        kind, index = text(fields.get("type")) or "", index_in(fields, "output_index")
        self._has_refused |= kind.startswith("response.refusal")
        if kind in _ENDINGS:
            self._end_with(event, fields)
            return
        # Not every server announces an item, or gives it an index of its own.
        if kind == _TEXT_DELTA and index in self._open and not self._open[index].is_text:
            self._settle(index, True)
        if index not in self._open and ("item" in fields or kind.startswith("response.output_text")):
            self._begin(index, members(fields["item"]) if "item" in fields else {"type": Raw(b'"message"')})
        item = self._open.get(index)
        if item is not None and kind in _CLOSINGS and len(item.closings) < MAX_LANES:
            item.closings.append((event, fields))
            if kind == "response.output_item.done" and not _must_wait(item):
                self._settle(index, True)
        elif item is not None and item.lane is not None and kind == item.delta_type:
            json = item.lane.feed(text(fields.get("delta")) or "")
            self._out.append(self._written(self._with_delta(fields, json)))
        else:
            self._out.append(event)

    def _end(self, reason: str | None = None) -> None:
        ending = ending_of(reason, self._has_refused, self._has_called)
        self.findings.note_ending(ending)
        for index, item in list(self._open.items()):
            self._settle(index, ending is Ending.ANSWERED if item.is_text else ending.is_checked)
        # The closing event's output may be the answer, unless the deltas have said something else.
        lacks_answer = not self._has_answered and (reason is None or self._earlier_text.strip())
        if lacks_answer and ending is Ending.ANSWERED and self._contract.text:
            raise no_answer()

    def _end_with(self, event: bytes, fields: Members) -> None:
        self._is_over = self.is_ending = True
        response = members(fields.get("response"))
        has_output = bool(elements(response.get("output")))  # some servers leave it to the items' own events
        reason = reason_in(response) or (text(fields["type"]) or "").rpartition(".")[2]
        changes = checked_response(response, self._contract, self.findings) if has_output else {}
        self._end(reason if has_output or reason != "completed" else None)
        self._out.append(
            self._written(fields | {"response": encoded(response | changes)}) if changes else event
        )

    def _begin(self, index: int, given: Members) -> None:
        kind, lane = text(given.get("type")), None
        for earlier, item in list(self._open.items()):
            if item.closings:
                self._settle(earlier, not item.is_text or bool(item.lane and item.lane.is_complete))
        self._has_called |= is_callers_tool(kind)
        if kind == "message":
            self.findings.note_earlier_text(self._earlier_text)
            lane = self._lane_for(None, len(self._open))
        elif kind == "function_call":
            name = tool_key(text(given.get("namespace")), text(given.get("name")))
            lane = self._lane_for(name, len(self._open))
        if len(self._open) < MAX_LANES:
            self._open[index] = _Item(lane, kind == "message", is_commentary(given))

    def _settle(self, index: int, is_checked: bool) -> None:
        item = self._open.pop(index)
        if (lane := item.lane) is None:
            self._out += [event for event, _ in item.closings]
            return
        rest = (
            ""
            if lane.given
            else lane.feed(next(filter(None, (_said(each) for _, each in item.closings)), ""))
        )
        rest += lane.close(self.findings) if is_checked else lane.release()
        if is_checked and item.is_text:
            self.findings.note_earlier_text(self._earlier_text)  # of an item that was open beside this one
            self._has_answered = True
        if item.is_text and not item.is_commentary:
            self._earlier_text = lane.given
        if rest:
            first = item.closings[0][1] if item.closings else {"output_index": encoded(index)}
            delta = {"type": item.delta_type, "delta": rest}
            self._out.append(
                self._written(members(encoded(delta)) | {key: first[key] for key in _PLACE if key in first})
            )
        for event, fields in item.closings:
            is_kept = not is_checked or _said(fields) in ("", lane.sent)
            self._out.append(event if is_kept else self._written(_saying(fields, lane.sent)))


def _must_wait(item: _Item) -> bool:
    """Text may yet turn out to come before a call, and an unfinished call to have been cut off."""
    return item.lane is not None and (item.is_text or not item.lane.is_complete)


def _said(closing: Members) -> str:
    holder = members(closing.get("item") or closing.get("part")) or closing
    return text(holder.get("text")) or text(holder.get("arguments")) or text_in(holder.get("content"))


def _saying(holder: Members, json: str) -> Members:
    for name in ("item", "part"):
        if inner := members(holder.get(name)):
            return holder | {name: encoded(_saying(inner, json))}
    if parts := elements(holder.get("content")):
        return holder | {"content": encoded([_saying(members(parts[0]), json)])}
    return holder | {"arguments" if "arguments" in holder else "text": encoded(json)}
