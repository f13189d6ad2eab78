"""The check of a Messages stream. A block's stop comes before the reason for it, so it may have to wait."""

from typing import Literal

import msgspec
from msgspec import Struct

from warmgate.dialects.translation.requests.raw_objects import Members, encoded, members, text
from warmgate.structured.contracts import Contract
from warmgate.structured.endings import ending_of
from warmgate.structured.schemas import Problem
from warmgate.structured.streams.check import MAX_LANES, StreamCheck, index_in
from warmgate.structured.streams.lane import Lane
from warmgate.structured.verdicts import Ending, ViolationError, late_text, no_answer


class _Delta(Struct, gc=False):
    text: str = ""
    partial_json: str = ""


class _DeltaEvent(Struct, gc=False):
    type: Literal["content_block_delta"]
    delta: _Delta
    index: int = 0
    error: None = None


_decode_delta = msgspec.json.Decoder(_DeltaEvent).decode


class _Block(Struct):
    index: int
    lane: Lane
    is_text: bool
    stop: bytes = b""  # the event, while it waits
    opening: str = ""  # a call's input as its start gave it, which counts if no delta follows


class MessagesCheck(StreamCheck):
    def __init__(self, contract: Contract, may_call: bool = True) -> None:
        super().__init__(contract, may_call)
        self._open: dict[int, _Block] = {}  # the checked blocks whose stop has not been sent
        self._earlier_text = ""
        self._passed: set[int] = set()  # those that have been found valid
        self._has_called = self._has_answered = self._has_ended = False

    def _read_delta(self, data: bytes) -> tuple[Lane | None, str]:
        event = _decode_delta(data)
        block, piece = self._open.get(event.index), event.delta.text or event.delta.partial_json
        if block is None and piece.strip() and event.index in self._passed:
            raise late_text(piece)
        self._check_place(event.delta.text, block)
        return (block.lane if block and piece else None), piece

    def _check_place(self, words: str, block: _Block | None) -> None:
        if block is None and self._contract.text is not None and words.strip():
            raise ViolationError([Problem("", "some of its text is in no text block")], words)

    def _with_delta(self, fields: Members, piece: str) -> Members:
        delta = members(fields["delta"])
        return fields | {
            "delta": encoded(delta | {"text" if "text" in delta else "partial_json": encoded(piece)})
        }

    def _read_event(self, event: bytes, fields: Members) -> None:
        kind, index = text(fields.get("type")), index_in(fields, "index")
        block = self._open.get(index)
        if kind == "content_block_delta":
            self._check_place(text(members(fields.get("delta")).get("text")) or "", block)
        if kind == "content_block_start":
            self._start(event, fields, index)
        elif kind == "content_block_delta" and block is not None:
            delta = members(fields.get("delta"))
            piece = text(delta.get("text")) or text(delta.get("partial_json"))
            self._out.append(event if piece is None else self._delta(block, block.lane.feed(piece)))
        elif kind == "content_block_stop" and block is not None:
            block.stop = event
            if block.lane.is_complete and not block.is_text:
                self._settle(block, True)
        else:
            reason = text(members(fields.get("delta")).get("stop_reason"))
            if reason or kind == "message_stop":
                self._end(reason)
            self._is_over = kind == "message_stop"
            self._out.append(event)

    def _end(self, reason: str | None = None) -> None:
        if self._has_ended:
            return
        self._has_ended = self.is_ending = True
        ending = ending_of(reason, False, self._has_called)
        self.findings.note_ending(ending)
        for block in list(self._open.values()):
            self._settle(block, ending is Ending.ANSWERED if block.is_text else ending.is_checked)
        if ending is Ending.ANSWERED and self._contract.text is not None and not self._has_answered:
            raise no_answer()

    def _start(self, event: bytes, fields: Members, index: int) -> None:
        if self._has_ended and self.findings.ending.is_checked:
            raise late_text("")
        given = members(fields.get("content_block"))
        kind, lane = text(given.get("type")), None
        # A start under the index of an open block ends that one too.
        for block in [
            each for at, each in self._open.items() if each.stop or (at == index and each.lane.given)
        ]:
            if block.is_text and kind == "text":  # as where citations cut an answer into blocks
                lane = self._open.pop(block.index).lane
                self._out.append(block.stop)
            else:
                self._settle(block, not block.is_text or block.lane.is_complete)
        self._passed.discard(index)
        self._has_called |= kind == "tool_use"
        if kind == "text":
            self.findings.note_earlier_text(self._earlier_text)
        if kind in ("text", "tool_use"):
            tool = None if kind == "text" else text(given.get("name")) or ""
            lane = lane or self._lane_for(tool, len(self._open))
        if lane is None:
            self._out.append(event)
            return
        block = self._open[index] = _Block(index, lane, kind == "text")
        block.opening = "" if (opening := bytes(given.get("input", b""))) == b"null" else opening.decode()
        if first := text(given.get("text")):
            event = self._written(
                fields | {"content_block": encoded(given | {"text": encoded(lane.feed(first))})}
            )
        self._out.append(event)

    def _settle(self, block: _Block, is_checked: bool) -> None:
        lane = self._open.pop(block.index).lane
        if is_checked and not (block.is_text or lane.given):
            lane.feed(block.opening)
            lane.close(self.findings)
        else:
            self._out.append(self._delta(block, lane.close(self.findings) if is_checked else lane.release()))
        if is_checked and block.is_text:
            self.findings.note_earlier_text(self._earlier_text)  # of a block that was open beside this one
            self._has_answered = True
        if block.is_text:
            self._earlier_text = lane.given
        if is_checked and len(self._passed) < MAX_LANES:
            self._passed.add(block.index)
        self._out.append(block.stop)

    def _delta(self, block: _Block, piece: str) -> bytes:
        kind, name = ("text_delta", "text") if block.is_text else ("input_json_delta", "partial_json")
        event = {"type": "content_block_delta", "index": block.index, "delta": {"type": kind, name: piece}}
        return self._written(members(encoded(event))) if piece else b""
