"""Turns the text and reasoning of one answer, streamed or whole, into typed and stamped blocks."""

from io import StringIO

from warmgate.dialects.translation.replies.think_tags import ThinkTags
from warmgate.structured.shaping.layout import MOST_BLOCK, Layout, Piece
from warmgate.structured.shaping.options import Stamp

BLOCK_TYPES = frozenset({"text", "reasoning", "code", "table", "image"})
SCHEMA_VERSION = 1

Block = dict[str, object]


class Blocks:
    def __init__(self, stamp: Stamp, choice: int = 0) -> None:
        self._stamp = stamp
        self._choice = choice
        self._count = 0
        self._pieces: list[Piece] = []
        self._layout = Layout(self._pieces)
        self._reasoning = StringIO()
        self._tags: ThinkTags | None = ThinkTags()  # until the answer proper begins
        self._tagged = StringIO()  # the text until then, as it was written
        self._thought = StringIO()  # and what of it was inside the tags

    def reason(self, text: str) -> None:
        at = 0
        while at < len(text):
            at += self._reasoning.write(text[at : at + MOST_BLOCK - self._reasoning.tell()])
            if self._reasoning.tell() == MOST_BLOCK:
                self.end_reasoning()

    def say(self, text: str) -> None:
        if text:
            self.end_reasoning()
        at = 0
        while self._tags and at < len(text):
            part = text[at : at + MOST_BLOCK - self._tagged.tell()]
            at += self._tagged.write(part)
            thought, answer = self._tags.split(part)
            self._thought.write(thought)
            if answer or self._tagged.tell() == MOST_BLOCK:
                self._end_thought(answer)
        self._layout.feed(text[at:])

    def end_reasoning(self) -> None:
        if self._reasoning.tell():
            self._pieces.append(Piece("reasoning", self._reasoning.getvalue(), ""))
            self._reasoning = StringIO()

    def end(self) -> None:
        """Completes whatever is open. Text that follows starts afresh."""
        self.end_reasoning()
        if self._tags:
            thought, answer = self._tags.flush()
            self._thought.write(thought)
            self._end_thought(answer)
        self._layout.end()
        self._tags, self._layout = ThinkTags(), Layout(self._pieces)

    def take(self) -> list[Block]:
        """The blocks completed since the last call."""
        blocks = [self._stamped(piece, index) for index, piece in enumerate(self._pieces, self._count)]
        self._count += len(blocks)
        self._pieces.clear()
        return blocks

    def _end_thought(self, answer: str) -> None:
        raw, thought = self._tagged.getvalue().removesuffix(answer), self._thought.getvalue()
        if raw or thought:
            self._pieces.append(Piece("reasoning", thought, raw))
        self._tagged, self._thought = StringIO(), StringIO()
        if answer:
            self._tags = None
            self._layout.feed(answer)

    def _stamped(self, piece: Piece, index: int) -> Block:
        stamp = self._stamp
        if stamp.allowed_blocks is not None and piece.type not in stamp.allowed_blocks:
            piece = Piece("text", piece.raw or piece.text, piece.raw)
        return {
            "type": piece.type,
            "text": piece.text,
            **piece.details,
            "raw": piece.raw,
            "index": index,
            "choice": self._choice,
            "schema_version": SCHEMA_VERSION,
            "tenant": stamp.tenant,
            "trace_id": stamp.trace_id,
        }
