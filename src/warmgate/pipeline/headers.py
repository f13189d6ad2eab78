"""Which headers cross the gateway. Both directions use a list of what may, so no credential slips by."""

import secrets
from collections.abc import Iterable

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers

HOPS = b"x-warmgate-hops"
MAX_HOPS = 8

_REPLY_NAMES = frozenset({b"content-type", b"x-should-retry", b"request-id", b"x-request-id"})
_REPLY_PREFIXES = (b"anthropic-", b"x-ratelimit", b"ratelimit", b"retry-after", b"openai-", b"x-codex-")
_ACCOUNT_NAMES = frozenset({b"openai-organization", b"openai-project"})
_MAX_REMEMBERED_NAMES = 1024


class HeaderRules:
    def __init__(self, forwarded: Iterable[str]) -> None:
        self._names = frozenset({b"openai-beta", *(name.encode() for name in forwarded)})
        self._instance = secrets.token_hex(8).encode()
        self.first_hop = b"%b: %b\r\n" % (HOPS, self._instance)
        self._passes: dict[bytes, bool] = {}

    def to_upstream(self, headers: Headers) -> bytes:
        """The caller's headers that go upstream. They can change the answer, so they count in its key."""
        if self._names.isdisjoint(headers) and b"anthropic-" not in b"".join(headers):
            return b""
        names = sorted(name for name in headers if name in self._names or name.startswith(b"anthropic-"))
        return b"".join([b"%b: %b\r\n" % (name, headers[name]) for name in names])

    def next_hop(self, hops: bytes) -> bytes:
        """The header that lets a gateway notice a request of its own coming back."""
        if self._instance in hops or hops.count(b",") >= MAX_HOPS:
            message = (
                "This gateway is pointed at itself: one of its upstreams leads back to it. Check their URLs."
            )
            raise ApiError(508, "loop_detected", message, headers=b"x-should-retry: false\r\n")
        return b"%b: %b, %b\r\n" % (HOPS, hops, self._instance)

    def to_caller(self, headers: Headers) -> bytes:
        passes = self._passes
        try:
            return b"".join([b"%b: %b\r\n" % header for header in headers.items() if passes[header[0]]])
        except KeyError:
            if len(passes) > _MAX_REMEMBERED_NAMES:
                passes.clear()
            passes.update((name, _passes_to_caller(name)) for name in headers)
            return self.to_caller(headers)


def _passes_to_caller(name: bytes) -> bool:
    return name in _REPLY_NAMES or (name.startswith(_REPLY_PREFIXES) and name not in _ACCOUNT_NAMES)
