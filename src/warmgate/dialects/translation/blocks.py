"""The parts that a turn of a conversation is made of, in no API's words."""

from msgspec import Raw, Struct

from warmgate.dialects.translation.sealing import Opaque


class Citation(Struct, gc=False):
    """A source of a text. `start` and `end` are offsets in that text, in characters."""

    url: str | None = None
    title: str | None = None
    quoted: str | None = None
    start: int | None = None
    end: int | None = None


class Text(Struct):
    text: str
    citations: tuple[Citation, ...] = ()
    cache_control: Raw | None = None


class Image(Struct):
    """Either `url`, which the gateway never fetches, or base64 `data` with its `media_type`."""

    url: str | None = None
    data: str | None = None
    media_type: str | None = None
    detail: str | None = None
    cache_control: Raw | None = None


class File(Struct):
    """One of `url`, base64 `data` and plain `text`."""

    url: str | None = None
    data: str | None = None
    text: str | None = None
    media_type: str | None = None
    name: str | None = None
    cache_control: Raw | None = None


class ToolCall(Struct):
    """`arguments` is JSON text or, for a custom tool, its raw input."""

    id: str
    name: str
    arguments: str
    is_custom: bool = False
    namespace: str | None = None
    cache_control: Raw | None = None


class ToolResult(Struct):
    call_id: str
    content: list[Text | Image | File]
    is_error: bool = False
    cache_control: Raw | None = None


class Reasoning(Struct):
    text: str
    opaque: Opaque | None = None


class Refusal(Struct):
    text: str


Block = Text | Image | File | ToolCall | ToolResult | Reasoning | Refusal
