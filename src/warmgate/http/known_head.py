"""Recognises a request head that llhttp has already parsed on this connection.

A client sends the same head with every call, but for the digits of Content-Length. Comparing bytes costs
a fraction of parsing a dozen headers, and lets the handler keep what it worked out from them. Anything
that differs in another byte, or is framed in another way, goes to llhttp.
"""

from warmgate.core.exchange import Head

_LENGTH = b"\r\ncontent-length: "
_SPECIAL = frozenset({b"transfer-encoding", b"expect", b"upgrade"})
_MAX_DIGITS = 9


class KnownHead:
    __slots__ = ("_after", "_before", "_digits_at", "_search_end", "body_at", "head", "length", "whole")

    def __init__(self, head: Head, before_length: bytes, after_length: bytes) -> None:
        self.head = head
        self._before = before_length
        self._after = after_length
        self._digits_at = len(before_length)
        self._search_end = len(before_length) + _MAX_DIGITS + len(after_length)
        # The head as it was last recognised, with the body's place and length.
        self.whole = b"?"
        self.body_at = self.length = 0

    def recognise(self, data: bytes, max_length: int) -> bool:
        """Whether `data` starts with this head, with a length from 1 to `max_length`."""
        start = self._digits_at
        end = data.find(self._after, start, self._search_end)
        if end < 0 or data[:start] != self._before or not (digits := data[start:end]).isdigit():
            return False
        if not 0 < (length := int(digits)) <= max_length:
            return False
        self.length, self.body_at = length, end + len(self._after)
        self.whole = data[: self.body_at]
        return True


def learn_head(data: bytes, head: Head) -> KnownHead | None:
    """`data` starts with the keep-alive request whose head llhttp parsed into `head`."""
    raw = data[: data.find(b"\r\n\r\n") + 4]
    at = raw.lower().find(_LENGTH)
    if at < 0 or not raw.startswith(b"POST ") or not _SPECIAL.isdisjoint(head.headers):
        return None
    start = at + len(_LENGTH)
    return KnownHead(head, raw[:start], raw[raw.index(b"\r\n", start) :])
