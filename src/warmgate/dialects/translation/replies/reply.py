"""A reply and the events of its stream, in no API's words."""

from abc import ABC, abstractmethod
from enum import Enum, auto

from msgspec import Struct, field

from warmgate.core.errors import ApiError
from warmgate.dialects.translation.blocks import Reasoning, Refusal, Text, ToolCall
from warmgate.dialects.translation.sealing import Opaque, seal
from warmgate.dialects.translation.terms import ReplyTerms

ReplyBlock = Text | Reasoning | Refusal | ToolCall


class Stop(Enum):
    END = auto()
    SEQUENCE = auto()
    LENGTH = auto()
    TOOLS = auto()
    FILTERED = auto()


class Usage(Struct, gc=False):
    """`input` includes `cached` and `cache_written`. Hidden reasoning may be counted only in `total`."""

    input: int = 0
    cached: int = 0
    cache_written: int = 0
    output: int = 0
    reasoning: int = 0
    total: int = 0

    @property
    def whole_output(self) -> int:
        """With the hidden reasoning, as Messages and Responses count it."""
        return max(self.output, self.total - self.input) if self.input else self.output


class Reply(Struct):
    """Each citation of a text here has a `url`, a `start` and an `end`."""

    model: str
    created: int
    blocks: list[ReplyBlock] = field(default_factory=list)
    stop: Stop = Stop.END
    stop_sequence: str | None = None
    usage: Usage = field(default_factory=Usage)


class Events:
    """The events of a stream, in their order: start, (open, delta*, close)*, end.

    Each returns what is to be sent. This class sends nothing, which suits a plain reply.
    """

    def start(self) -> bytes:
        return b""

    def open(self, block: ReplyBlock) -> bytes:
        """The block may yet lack its text. Reasoning with an opaque and no text will get none."""
        return b""

    def delta(self, text: str) -> bytes:
        return b""

    def close(self, block: ReplyBlock) -> bytes:
        return b""

    def end(self) -> bytes:
        return b""


class Writer(Events, ABC):
    """Writes one reply in one API, as events or as a body."""

    has_custom_tools = True
    # For Responses only
    response_id: str | None = None
    output: bytes | None = None

    def __init__(self, terms: ReplyTerms) -> None:
        self.terms = terms
        self.reply = Reply(terms.model, terms.created)

    @abstractmethod
    def body(self) -> bytes: ...

    @abstractmethod
    def fail(self, error: ApiError) -> bytes:
        """Ends a stream, at any point after its start."""

    def _sealed(self, opaque: Opaque | None) -> str:
        """Even an empty seal tells the gateway, on the next turn, whose the block is."""
        return seal(opaque or Opaque(self.terms.issuer, self.terms.upstream_api, {}))
