"""The check of a Chat stream."""

from typing import Literal

import msgspec
from msgspec import Raw, Struct, field

from warmgate.dialects.translation.requests.raw_objects import Members, elements, encoded, members, text
from warmgate.structured.contracts import Contract
from warmgate.structured.endings import ending_of
from warmgate.structured.replies import arguments_in, is_set, makes_call, text_in
from warmgate.structured.schemas import Problem
from warmgate.structured.streams.check import StreamCheck
from warmgate.structured.streams.lane import Lane
from warmgate.structured.verdicts import Ending, ViolationError, no_answer

_SHARED_FIELDS = ("id", "object", "created", "model")


class _Delta(Struct, gc=False):
    content: str
    role: None = None
    refusal: None = None
    reasoning: None = None
    reasoning_content: None = None
    tool_calls: None = None
    function_call: None = None


class _DeltaChoice(Struct, gc=False):
    delta: _Delta
    index: Literal[0] = 0
    finish_reason: None = None
    logprobs: None = None


class _DeltaChunk(Struct, gc=False):
    choices: tuple[_DeltaChoice]
    error: None = None


_decode_delta = msgspec.json.Decoder(_DeltaChunk).decode


class _Call(Struct):
    index: Raw
    name: str = ""
    lane: Lane | None = None


class _Choice(Struct):
    index: Raw
    lane: Lane | None
    calls: dict[bytes, _Call] = field(default_factory=dict)
    has_called: bool = False
    has_refused: bool = False
    has_ended: bool = False


class ChatCheck(StreamCheck):
    def __init__(self, contract: Contract, may_call: bool = True) -> None:
        super().__init__(contract, may_call)
        self._choices: dict[bytes, _Choice] = {}
        self._lanes = 0
        self._shared: Members = {}

    def _read_delta(self, data: bytes) -> tuple[Lane | None, str]:
        if (choice := self._choices[b"0"]).has_ended:
            raise KeyError
        return choice.lane, _decode_delta(data).choices[0].delta.content

    def _with_delta(self, fields: Members, piece: str) -> Members:
        choice = members(elements(fields["choices"])[0])
        delta = members(choice["delta"]) | {"content": encoded(piece)}
        return fields | {"choices": encoded([choice | {"delta": encoded(delta)}])}

    def _read_event(self, event: bytes, fields: Members) -> None:
        self._shared = self._shared or {name: fields[name] for name in _SHARED_FIELDS if name in fields}
        choices = [members(choice) for choice in elements(fields.get("choices"))]
        checked = [self._checked(choice) for choice in choices]
        self._out.append(
            event if checked == choices else self._written(fields | {"choices": encoded(checked)})
        )

    def _end(self) -> None:
        if not self._choices and self._contract.text is not None:
            raise no_answer()
        for state in self._choices.values():
            if not state.has_ended and (delta := self._closed(state, None, {})):
                choice = {"index": state.index, "delta": delta, "finish_reason": None}
                self._out.append(self._written(self._shared | {"choices": encoded([choice])}))

    def _checked(self, choice: Members) -> Members:
        index = choice["index"] if is_set(choice.get("index")) else Raw(b"0")
        if (state := self._choices.get(bytes(index))) is None:
            state = self._choices[bytes(index)] = _Choice(index, self._new_lane(None))
        given = members(choice.get("delta"))
        if state.has_ended and not (text_in(given.get("content")) or elements(given.get("tool_calls"))):
            return choice
        state.has_ended = False  # some servers give a reason after each call
        delta = self._checked_delta(state, given)
        if reason := text(choice.get("finish_reason")):
            self.is_ending = len(self._choices) == 1
            delta = self._closed(state, reason, delta)
        return choice if delta == given else choice | {"delta": encoded(delta)}

    def _checked_delta(self, state: _Choice, delta: Members) -> Members:
        calls = [members(call) for call in elements(delta.get("tool_calls"))]
        state.has_refused |= is_set(delta.get("refusal"))
        state.has_called |= makes_call(delta, calls)
        if state.lane is not None:
            piece = _piece_in(delta.get("content"))
            if state.has_called or state.has_refused:
                json, state.lane = state.lane.release() + piece, None
            else:
                json = state.lane.feed(piece)
            delta = delta if json == piece else _with_content(delta, json)
        checked = [self._checked_call(state, call) for call in calls]
        return delta if checked == calls else delta | {"tool_calls": encoded(checked)}

    def _checked_call(self, state: _Choice, call: Members) -> Members:
        # Some servers number no call, and tell them apart by id.
        key = bytes(call.get("index") or call.get("id") or next(reversed(state.calls), b""))
        if (known := state.calls.get(key)) is None:
            known = state.calls[key] = _Call(call.get("index") or encoded(len(state.calls)))
        function = members(call.get("function"))
        if (name := text(function.get("name"))) and name != known.name:
            known.name += name
            known.lane = self._new_lane(known.name)
        if known.lane is None or not (piece := arguments_in(function)):
            return call
        if piece == "{}" and text(function["arguments"]) is None:  # a stand-in, as in Messages
            return call | {"function": encoded(function | {"arguments": encoded("")})}
        json = known.lane.feed(piece)
        return (
            call
            if json == text(function["arguments"])
            else call | {"function": encoded(function | {"arguments": encoded(json)})}
        )

    def _closed(self, state: _Choice, reason: str | None, delta: Members) -> Members:
        """With whatever its lanes still hold."""
        state.has_ended = True
        ending = ending_of(reason, state.has_refused, state.has_called)
        self.findings.note_ending(ending)
        if state.lane and (
            rest := state.lane.close(self.findings) if ending is Ending.ANSWERED else state.lane.release()
        ):
            delta = _with_content(delta, text_in(delta.get("content")) + rest)
        rests = [
            {"index": call.index, "function": {"arguments": rest}}
            for call in state.calls.values()
            if call.lane
            and (rest := call.lane.close(self.findings) if ending.is_checked else call.lane.release())
        ]
        if not ending.is_checked:
            state.lane, state.calls = None, {}
        return (
            delta | {"tool_calls": encoded([*elements(delta.get("tool_calls")), *rests])} if rests else delta
        )

    def _new_lane(self, tool: str | None) -> Lane | None:
        self._lanes += 1
        return self._lane_for(tool, self._lanes)


def _piece_in(content: Raw | None) -> str:
    if not (piece := text_in(content)) and is_set(content) and not elements(content):
        raise ViolationError([Problem("", "an event's `content` is not text")], "")
    return piece


def _with_content(delta: Members, content: str) -> Members:
    """Mistral's is a list, which may hold reasoning too."""
    others = [part for part in elements(delta.get("content")) if text(members(part).get("type")) != "text"]
    return delta | {"content": encoded([*others, {"type": "text", "text": content}] if others else content)}
