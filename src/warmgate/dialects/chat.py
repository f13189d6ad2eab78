"""OpenAI's Chat Completions."""

from collections.abc import Callable, Sized
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import Dialect, Reading, Tracker, Verdict, openai_error
from warmgate.dialects.sse import write_event
from warmgate.dialects.token_counts import reported
from warmgate.dialects.usage import NO_USAGE, tokens_in

# Any other reason, such as `content_filter` or DeepSeek's `insufficient_system_resource`, is not stored.
_GOOD_ENDINGS = frozenset(
    {"stop", "length", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "model_length"}
)
_MAX_CHOICES = 1024
_NOTHING = frozenset({b"null", b'""', b"[]", b"{}", b"false", b"0"})


class _Choice(Struct, gc=False):
    index: int | None = 0
    finish_reason: str | None = None
    error: Any = None
    delta: dict[str, Raw] | None = None
    message: dict[str, Raw] | None = None


class _Completion(Struct, gc=False):
    object: str | None = None
    error: Any = None
    choices: list[_Choice] | None = None
    usage: Raw = NO_USAGE


class _OrdinaryChoice(Struct, gc=False):
    index: Literal[0] = 0
    finish_reason: None = None
    error: None = None


class _OrdinaryChunk(Struct, gc=False):
    choices: tuple[_OrdinaryChoice]
    object: Literal["chat.completion.chunk"] = "chat.completion.chunk"
    error: None = None


_decode_ordinary = msgspec.json.Decoder(list[_OrdinaryChunk]).decode
_decode = msgspec.json.Decoder(_Completion).decode


def _says_something(message: dict[str, Raw] | None) -> bool:
    for name, value in (message or {}).items():
        if name != "role" and (len(value) > len(b"false") or bytes(value) not in _NOTHING):
            return True
    return False


class ChatTracker(Tracker):
    def __init__(self) -> None:
        super().__init__()
        self._endings: dict[int | None, str | None] = {}
        self._said_something = False

    def error_event(self, error: ApiError) -> bytes:
        return write_event(msgspec.json.encode({"error": openai_error(error)}))

    def _read_event(self, data: bytes) -> None:
        if data[:6] == b"[DONE]":
            self.ended = True
            return
        chunk = _decode(data)
        if chunk.error or chunk.object == "error":
            self.failed = True
        elif chunk.object == "chat.completion.done":  # Perplexity's closing event
            self.ended = True
        if len(chunk.usage) > len(NO_USAGE):
            self.tokens, self.usage = tokens_in(chunk.usage), reported(chunk.usage, self.usage)
        endings = self._endings
        for choice in chunk.choices or ():
            if choice.error or choice.finish_reason == "error":
                self.failed = True
            elif not self._said_something and _says_something(choice.delta):
                self._said_something = self.has_content = True
            if choice.finish_reason or choice.index not in endings:
                endings[choice.index] = choice.finish_reason
                if len(endings) > _MAX_CHOICES:
                    self.doubtful = True
                    endings.popitem()

    def _ordinary_events(self) -> Callable[[bytes], Sized] | None:
        return _decode_ordinary if self._said_something and 0 in self._endings else None

    def _is_whole(self) -> bool:
        return self._said_something and _GOOD_ENDINGS.issuperset(self._endings.values())

    def _may_end_here(self) -> bool:
        return bool(self._endings) and all(self._endings.values())


class Chat(Dialect):
    api = "chat"
    path = b"/chat/completions"
    is_conversation = True
    stateful_fields = frozenset({"store", "data_sources"})
    live_fields = frozenset({"web_search_options", "search_parameters", "enable_search", "plugins"})

    def tracker(self) -> Tracker:
        return ChatTracker()

    def _judge(self, body: bytes) -> Reading:
        completion = _decode(body)
        if completion.error or completion.object == "error":
            return Reading(Verdict.FAILED)
        verdict = Verdict.GOOD if completion.choices else Verdict.UNSURE
        for choice in completion.choices or ():
            if choice.error or choice.finish_reason == "error":
                return Reading(Verdict.FAILED)
            if choice.finish_reason not in _GOOD_ENDINGS or not _says_something(choice.message):
                verdict = Verdict.UNSURE
        return Reading(verdict, (), tokens_in(completion.usage))
