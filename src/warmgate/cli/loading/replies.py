"""Whether a reply is a whole, good answer."""

from typing import Any

import msgspec
from msgspec import Struct

from warmgate.dialects.sse import Framer, event_data, names_an_error
from warmgate.structured.schemas.schema import Schema

_LONGEST_DETAIL = 4000


class BadReplyError(Exception):
    """`cause` is one of a few phrases, by which errors are counted."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause)
        self.cause, self.detail = cause, detail


class _Message(Struct):
    content: str | list[dict[str, Any]] | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    refusal: Any = None
    tool_calls: Any = None
    function_call: Any = None
    audio: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text") or "") for part in self.content)
        return self.content or ""

    @property
    def calls_a_tool(self) -> bool:
        return bool(self.tool_calls or self.function_call)

    @property
    def has_output(self) -> bool:
        thinks = self.reasoning_content or self.reasoning
        return bool(self.content or thinks or self.refusal or self.audio or self.calls_a_tool)


class _Choice(Struct):
    index: int | None = None
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Reply(Struct):
    choices: list[_Choice] | None = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Reply)


class Answer:
    """Takes a reply as it comes. Each method may raise BadReplyError."""

    def __init__(self, schema: Schema | None) -> None:
        self.has_begun = False
        self._schema = schema
        self._framer = Framer()
        self._texts: dict[int, list[str]] = {}
        self._finishes: dict[int, str] = {}
        self._calling: set[int] = set()

    def take_whole(self, body: bytes) -> None:
        self._take(body, "error in a 200")
        if not self._texts:
            raise BadReplyError("not a chat completion", complaint_in(body))
        self._judge()

    def take_chunk(self, chunk: bytes) -> None:
        block = self._framer.feed(chunk)
        events = event_data(block)
        if names_an_error(block):
            raise BadReplyError("error event", complaint_in(events[-1]) if events else "")
        for data in events:
            if data.strip() != b"[DONE]":
                self._take(data, "error event")

    def end_stream(self) -> None:
        if rest := bytes(self._framer.partial).strip():
            try:
                self.take_chunk(b"\n\n")
            except BadReplyError as error:
                if error.cause == "error event":
                    raise
                raise BadReplyError("cut short", complaint_in(rest)) from None
        # A proxy may add [DONE] to a stream that broke, and some servers never send it.
        if not self._texts or self._texts.keys() - self._finishes.keys():
            raise BadReplyError("cut short", "the stream ended with no finish_reason")
        self._judge()

    def _take(self, data: bytes, cause_of_error: str) -> None:
        try:
            reply = _DECODER.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise BadReplyError("not a chat completion", complaint_in(data)) from None
        if reply.error:
            raise BadReplyError(cause_of_error, complaint_in(data))
        for choice in reply.choices or ():
            if choice.finish_reason in ("error", "abort"):
                raise BadReplyError(cause_of_error, f"finish_reason is {choice.finish_reason}")
            index, message = choice.index or 0, choice.delta or choice.message or _Message()
            texts = self._texts.setdefault(index, [])
            self.has_begun = self.has_begun or message.has_output
            if self._schema is not None:
                texts.append(message.text)
            if message.calls_a_tool:
                self._calling.add(index)
            if choice.finish_reason:
                self._finishes[index] = choice.finish_reason

    def _judge(self) -> None:
        # A model that thinks in private can reach its limit with nothing to show.
        if not self.has_begun and "length" not in self._finishes.values():
            raise BadReplyError("empty answer")
        for index in self._texts.keys() - self._calling:
            if self._schema is not None and (problems := self._schema.problems("".join(self._texts[index]))):
                if self._finishes.get(index) == "length":
                    raise BadReplyError("broke its schema", "it was cut off at the token limit")
                raise BadReplyError(
                    "broke its schema", f"{problems[0].pointer} {problems[0].message}".strip()
                )


def complaint_in(body: bytes) -> str:
    """The message of an error body, or else its start."""
    try:
        error = _DECODER.decode(body).error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        error = None
    message = error.get("message") if isinstance(error, dict) else error
    return str(message or body[:_LONGEST_DETAIL].decode(errors="replace"))[:_LONGEST_DETAIL]
