"""Blocks go out one at a time, in the order in which they began.

The first unfinished block is live: its text is sent as it comes. Those behind it wait, as do the later of
two tool calls whose arguments are interleaved.
"""

from collections import deque

from warmgate.core.errors import ApiError
from warmgate.core.units import KB, MB, format_size
from warmgate.dialects.translation.blocks import ToolCall
from warmgate.dialects.translation.replies.arguments import Sieve
from warmgate.dialects.translation.replies.reply import Events, Reply, ReplyBlock

MAX_ANSWER_BYTES = 64 * MB
# About what is held beside the characters: for a piece of text, and for a block or a row of a table.
PIECE_BYTES = 64
ENTRY_BYTES = 2 * KB


def too_large() -> ApiError:
    limit = format_size(MAX_ANSWER_BYTES)
    return ApiError(502, "upstream_failed", f"The upstream's answer needs over {limit} to be translated.")


class Part:
    """A block in the making."""

    __slots__ = ("block", "is_closed", "pieces", "sieve")

    def __init__(self, block: ReplyBlock, sieve: Sieve | None = None) -> None:
        self.block = block
        self.sieve = sieve
        self.pieces: list[str] = []
        self.is_closed = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def sifted(self, text: str) -> str:
        if self.sieve is not None:
            text = self.sieve.push(text)
            if self.sieve.is_spent:
                self.sieve = None
        return text


class Sequence:
    def __init__(self, reply: Reply, events: Events) -> None:
        self.room = MAX_ANSWER_BYTES
        self.written: list[bytes] = []
        self.unsent: deque[Part] = deque()
        self._reply = reply
        self._events = events

    def charge(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise too_large()

    def is_live(self, part: Part) -> bool:
        return bool(self.unsent) and self.unsent[0] is part

    def add(self, part: Part) -> None:
        self.charge(ENTRY_BYTES)
        self.unsent.append(part)
        self._reply.blocks.append(part.block)
        if self.is_live(part):
            self._go_live(part)

    def append(self, part: Part, text: str) -> None:
        self.charge(len(text) + PIECE_BYTES)
        self._keep(part, part.sifted(text))

    def settle(self, part: Part) -> str:
        """Gives the block its text, of which no more may come."""
        if part.sieve is not None:
            self._keep(part, part.sieve.flush())
            part.sieve = None
        text = part.text
        part.pieces = [text] if text else []
        if isinstance(part.block, ToolCall):
            part.block.arguments = text
        else:
            part.block.text = text
        return text

    def close(self, part: Part) -> None:
        part.is_closed = True
        unsent = self.unsent
        while unsent and unsent[0].is_closed:
            self.written.append(self._events.close(unsent.popleft().block))
            if unsent:
                self._go_live(unsent[0])

    def _keep(self, part: Part, text: str) -> None:
        if text:
            part.pieces.append(text)
            if self.is_live(part):
                self.written.append(self._events.delta(text))

    def _go_live(self, part: Part) -> None:
        self.written.append(self._events.open(part.block))
        if part.pieces:
            self.written.append(self._events.delta(part.text))
