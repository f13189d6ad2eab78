"""Recognises a request head that llhttp has already parsed on this connection.

A client sends the same head with every call, but for the digits of Content-Length. Comparing bytes costs
a fraction of parsing a dozen headers, and lets the handler keep what it worked out from them. Anything
that differs in another byte, or is framed in another way, goes to llhttp.
"""

from typing import NamedTuple

from warmgate.core.exchange import Head

_LENGTH = b"\r\ncontent-length: "
_SPECIAL = frozenset({b"transfer-encoding", b"expect", b"upgrade"})
_MAX_DIGITS = 9


class KnownHead(NamedTuple):
    head: Head
    before_length: bytes
    after_length: bytes

    def match(self, data: bytes) -> tuple[int, int] | None:
        """Where the body begins and its length, if `data` starts with this head."""
        _, before, after = self
        start = len(before)
        end = data.find(after, start, start + _MAX_DIGITS + len(after))
        if end > 0 and data[:start] == before and (digits := data[start:end]).isdigit():
            return end + len(after), int(digits)
        return None


def learn_head(data: bytes, head: Head) -> KnownHead | None:
    """`data` starts with the keep-alive request whose head llhttp parsed into `head`."""
    raw = data[: data.find(b"\r\n\r\n") + 4]
    at = raw.lower().find(_LENGTH)
    if at < 0 or not raw.startswith(b"POST ") or not _SPECIAL.isdisjoint(head.headers):
        return None
    start = at + len(_LENGTH)
    return KnownHead(head, raw[:start], raw[raw.index(b"\r\n", start) :])
