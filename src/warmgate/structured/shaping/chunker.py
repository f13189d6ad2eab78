"""Regroups a streamed text into sentences, whole blocks of code and whole table rows.

Code and rows win over both the size and the hold cap. Only `MOST_WHOLE` cuts them, which bounds the memory.
"""

import re
from collections import deque
from io import StringIO

from warmgate.structured.shaping.markdown import MARGIN, Fence, is_delimiter_row, line_parts, opening_fence
from warmgate.structured.shaping.prose import Prose

MOST_WHOLE = 65_536
_HEAD = 80  # a line shows within so many characters whether it is a fence or a row
_PART = 1024
_WHOLE_LINE = re.compile(rf"{MARGIN}(?:```|~~~|\|)|[^`|]* \| ")


class Chunker:
    def __init__(self, size: int) -> None:
        self._size = size
        self._chunks: list[str] = []
        self._prose = Prose(size, self._chunks)
        self._head = ""  # of the present line
        self._is_whole = False  # the present line is code or a row
        self._kept = StringIO()  # the code or row so far
        self._last_line = 0  # where the present line starts in it
        self._fence: Fence | None = None
        self._in_table = False
        self._fed = self._sent = 0
        self._arrivals: deque[tuple[int, float]] = deque()  # where each unsent piece ends, and when it came

    @property
    def held_since(self) -> float | None:
        return self._arrivals[0][1] if self._arrivals else None

    @property
    def must_wait(self) -> bool:
        """Whether what is held is code or a row, which no deadline releases."""
        return self._is_whole

    def feed(self, text: str, now: float) -> list[str]:
        if text:
            self._fed += len(text)
            self._arrivals.append((self._fed, now))
        for part in line_parts(text, _PART):
            self._read(part)
        return self._taken()

    def release(self, until: float) -> list[str]:
        """Lets go of the running text that came at or before a time."""
        overdue = [end for end, time in self._arrivals if time <= until]
        if overdue and not self._is_whole:
            self._prose.release(overdue[-1] - self._sent)
        return self._taken()

    def drain(self) -> list[str]:
        """All that is held. More text may follow."""
        while unsent := self._prose.unsent():
            self._prose.release(len(unsent))
        self._send_kept(self._kept.tell())
        return self._taken()

    def _read(self, part: str) -> None:
        seen = len(self._head)
        if seen < _HEAD:
            self._head += part[: _HEAD - seen]
            if not self._is_whole and (length := self._telling_length()):
                self._prose.feed(part[: length - 1 - seen])
                part = part[length - 1 - seen :]
                self._begin_whole_line(length - 1)
        if self._is_whole:
            self._keep(part)
        else:
            self._prose.feed(part)
        if part[-1] == "\n":
            self._end_line()

    def _telling_length(self) -> int:
        """How much of the line it took to show that it must stay whole. 0 if nothing shows it."""
        if self._in_table and (words := self._head.lstrip()):
            return len(self._head) - len(words) + 1
        found = _WHOLE_LINE.match(self._head)
        return found.end() if found else 0

    def _begin_whole_line(self, known: int) -> None:
        unsent = self._prose.unsent()
        self._prose = Prose(self._size, self._chunks)
        self._kept.write(unsent)
        self._is_whole, self._last_line = True, max(len(unsent) - known, 0)

    def _keep(self, part: str) -> None:
        while len(part) > (room := MOST_WHOLE - self._kept.tell()):
            self._kept.write(part[:room])
            part = part[room:]
            self._send_kept(self._last_line or MOST_WHOLE)
        self._kept.write(part)

    def _end_line(self) -> None:
        line = self._head
        if self._is_whole and len(line) == _HEAD:
            self._kept.seek(self._last_line)
            line = self._kept.read()
        if self._fence:
            self._fence = None if self._fence.is_closed_by(line) else self._fence
        else:
            self._fence = opening_fence(line) if self._is_whole else None
            self._in_table = not self._fence and "|" in line and (self._in_table or is_delimiter_row(line))
        self._head, self._last_line = "", self._kept.tell()
        if self._is_whole and not self._fence:
            self._send_kept(self._last_line)
            self._is_whole = False

    def _send_kept(self, length: int) -> None:
        if length:
            kept = self._kept.getvalue()
            self._chunks.append(kept[:length])
            self._kept, self._last_line = StringIO(), 0
            self._kept.write(kept[length:])

    def _taken(self) -> list[str]:
        chunks = self._chunks.copy()
        self._chunks.clear()
        self._sent += sum(map(len, chunks))
        while self._arrivals and self._arrivals[0][0] <= self._sent:
            self._arrivals.popleft()
        return chunks
