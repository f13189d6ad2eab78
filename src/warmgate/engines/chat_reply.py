"""Generated text and tool calls in the shapes of OpenAI's Chat Completions."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

import msgspec

from warmgate.core.errors import ApiError
from warmgate.engines.chat_request import ChatRequest


@dataclass(frozen=True)
class Text:
    choice: int
    text: str


@dataclass(frozen=True)
class CallStart:
    choice: int
    index: int
    name: str


@dataclass(frozen=True)
class Arguments:
    choice: int
    index: int
    text: str


@dataclass(frozen=True)
class Finish:
    choice: int
    reason: str
    prompt_tokens: int
    completion_tokens: int
    stop_sequence: str | None = None


Content = Text | CallStart | Arguments
Piece = Content | Finish


class ChatReply:
    """One reply, built from pieces that arrive a choice at a time."""

    def __init__(self, request: ChatRequest) -> None:
        self._request = request
        self._id = f"chatcmpl-{secrets.token_hex(12)}"
        self._created = int(time.time())
        self._opened: set[int] = set()
        self._finishes: list[Finish] = []

    def whole(self, pieces: list[Piece]) -> bytes:
        finishes = [piece for piece in pieces if isinstance(piece, Finish)]
        choices = [_whole_choice(finish, pieces) for finish in finishes]
        return msgspec.json.encode(self._envelope("chat.completion", choices) | {"usage": _usage(finishes)})

    def events(self, piece: Piece) -> bytes:
        opening = self._opening(piece.choice)
        if not isinstance(piece, Finish):
            return opening + self._delta(piece.choice, _change(piece))
        self._finishes.append(piece)
        return opening + self._delta(piece.choice, {}, piece)

    def last_events(self) -> bytes:
        usage = self._chunk([], _usage(self._finishes)) if self._request.include_usage else b""
        return usage + event(b"[DONE]")

    def _opening(self, choice: int) -> bytes:
        if choice in self._opened:
            return b""
        self._opened.add(choice)
        return self._delta(choice, {"role": "assistant", "content": "", "refusal": None})

    def _delta(self, choice: int, delta: dict[str, Any], finish: Finish | None = None) -> bytes:
        ending = _ending(finish) if finish else {"finish_reason": None}
        return self._chunk([{"index": choice, "delta": delta, "logprobs": None} | ending])

    def _chunk(self, choices: list[dict[str, Any]], usage: dict[str, int] | None = None) -> bytes:
        chunk = self._envelope("chat.completion.chunk", choices)
        if self._request.include_usage:
            chunk["usage"] = usage
        return event(msgspec.json.encode(chunk))

    def _envelope(self, kind: str, choices: list[dict[str, Any]]) -> dict[str, Any]:
        model = self._request.model
        return {"id": self._id, "object": kind, "created": self._created, "model": model, "choices": choices}


def event(data: bytes) -> bytes:
    return b"data: " + data + b"\n\n"


def error_body(error: ApiError) -> bytes:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return msgspec.json.encode(
        {"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}}
    )


def _change(piece: Content) -> dict[str, Any]:
    if isinstance(piece, Text):
        return {"content": piece.text}
    call = _call(piece.name, "") if isinstance(piece, CallStart) else {"function": {"arguments": piece.text}}
    return {"tool_calls": [{"index": piece.index} | call]}


def _call(name: str, arguments: str) -> dict[str, Any]:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{secrets.token_hex(12)}", "type": "function", "function": function}


def _whole_choice(finish: Finish, pieces: list[Piece]) -> dict[str, Any]:
    message = _message([piece for piece in pieces if piece.choice == finish.choice])
    return {"index": finish.choice, "message": message, "logprobs": None} | _ending(finish)


def _ending(finish: Finish) -> dict[str, str]:
    """`stop_reason` is vLLM's field. A Messages answer must say which sequence ended it."""
    named = {"stop_reason": finish.stop_sequence} if finish.stop_sequence else {}
    return {"finish_reason": finish.reason} | named


def _message(pieces: list[Piece]) -> dict[str, Any]:
    text = "".join(piece.text for piece in pieces if isinstance(piece, Text))
    message = {"role": "assistant", "content": text, "refusal": None}
    starts = [piece for piece in pieces if isinstance(piece, CallStart)]
    calls = [_call(start.name, _arguments(start, pieces)) for start in starts]
    return message | {"content": text or None, "tool_calls": calls} if calls else message


def _arguments(start: CallStart, pieces: list[Piece]) -> str:
    return "".join(each.text for each in pieces if isinstance(each, Arguments) and each.index == start.index)


def _usage(finishes: list[Finish]) -> dict[str, int]:
    prompt = finishes[0].prompt_tokens
    completion = sum(finish.completion_tokens for finish in finishes)
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
