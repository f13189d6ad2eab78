"""Cuts running text into sentences, and a sentence that is too long at its best pause."""

import re

from warmgate.core.sentences import SentenceEnds
from warmgate.structured.shaping.markdown import CODE_SPAN, MOST_SPAN

_CLOSED_SPAN = re.compile(rf"{CODE_SPAN}(?=[^`])")
_LAST_CLAUSE = re.compile(r".*(?:[,;:] |[，、；：])", re.DOTALL)
_LAST_WORD = re.compile(r".*(?:\S\s|[，、；：。！？])", re.DOTALL)


class Prose:
    def __init__(self, size: int, chunks: list[str]) -> None:
        self._size = size
        self._chunks = chunks
        self._ends = SentenceEnds()
        self._start = 0  # of what is held, in all that was fed
        self._held = ""
        self._masked = ""  # the same, with inline code turned into backticks, among which no cut falls
        self._span = ""  # inline code that is still open

    def feed(self, text: str) -> None:
        text, self._span = self._span + text, ""
        at = 0
        while (tick := text.find("`", at)) >= 0:
            self._add_words(text[at:tick])
            window = text[tick : tick + MOST_SPAN]
            if span := _CLOSED_SPAN.match(window):
                length = span.end()
            elif len(window) == MOST_SPAN or "\n" in window:
                length = len(window) - len(window.lstrip("`"))
            else:
                self._span = window
                return
            self._add(window[:length], "`" * length)
            at = tick + length
        self._add_words(text[at:])

    def release(self, least: int) -> None:
        """Lets at least so many characters go, and as many more as make whole words."""
        if least > len(self._held):
            span, self._span = self._span, ""
            self._add(span, "`" * len(span))
        word = _LAST_WORD.match(self._masked)
        self._cut(word.end() if word and word.end() >= least else len(self._held))

    def unsent(self) -> str:
        return self._held + self._span

    def _add_words(self, text: str) -> None:
        # Stopping just past the size makes a cut depend on the text alone, and not on how it arrived.
        at = 0
        while at < len(text):
            words = text[at : at + self._size + 1 - len(self._held)]
            self._add(words, words)
            at += len(words)

    def _add(self, text: str, masked: str) -> None:
        self._held += text
        self._masked += masked
        for end in self._ends.feed(masked):
            while end - self._start > self._size:
                self._cut(self._pause())
            if end > self._start and not self._held[: end - self._start].isspace():
                self._cut(end - self._start)
        while len(self._held) > self._size:
            self._cut(self._pause())

    def _pause(self) -> int:
        masked, size = self._masked, self._size
        if pause := _LAST_CLAUSE.match(masked, size // 2, size) or _LAST_WORD.match(masked, 0, size):
            return pause.end()
        if masked[size] != "`":
            return size
        return len(masked[:size].rstrip("`")) or len(masked) - len(masked.lstrip("`"))

    def _cut(self, length: int) -> None:
        if length:
            self._chunks.append(self._held[:length])
            self._held, self._masked = self._held[length:], self._masked[length:]
            self._start += length
