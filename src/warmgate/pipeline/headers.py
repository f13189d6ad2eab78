"""Which headers cross the gateway. Both directions use a list of what may, so no credential slips by."""

import secrets
from collections.abc import Callable, Iterable
from operator import itemgetter

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers

_HOPS = b"x-warmgate-hops"
MAX_HOPS = 8

_REPLY_NAMES = frozenset({b"content-type", b"x-should-retry", b"request-id", b"x-request-id"})
_REPLY_PREFIXES = (b"anthropic-", b"x-ratelimit", b"ratelimit", b"retry-after", b"openai-", b"x-codex-")
_ACCOUNT_NAMES = frozenset({b"openai-organization", b"openai-project", b"anthropic-organization-id"})
_MAX_LAYOUTS = 64

_Layout = tuple[bytes, Callable[[Headers], object]]


class HeaderRules:
    def __init__(self) -> None:
        self.forward(())
        self._instance = secrets.token_hex(8).encode()
        self.first_hop = b"%b: %b\r\n" % (_HOPS, self._instance)
        self._layouts: dict[bytes, _Layout] = {}

    def forward(self, names: Iterable[str]) -> None:
        given = frozenset({b"openai-beta", *(name.encode() for name in names)})
        # They differ from call to call and cannot change an answer, so they stay out of its key.
        self._names, self._forwards_trace = given - {b"traceparent", b"tracestate"}, b"traceparent" in given

    def forwarded_trace(self, traceparent: bytes, tracestate: bytes) -> bytes:
        """While the gateway adds no spans of its own."""
        return (
            b"traceparent: %b\r\n%b" % (traceparent, tracestate)
            if traceparent and self._forwards_trace
            else b""
        )

    def to_upstream(self, headers: Headers) -> bytes:
        """The caller's headers that go upstream. They can change the answer, so they count in its key."""
        if self._names.isdisjoint(headers) and b"".join(headers).find(b"anthropic-") < 0:
            return b""
        names = sorted(name for name in headers if name in self._names or name.startswith(b"anthropic-"))
        return b"".join([b"%b: %b\r\n" % (name, headers[name]) for name in names])

    def hops(self, headers: Headers) -> bytes:
        """The header that lets a gateway notice a request of its own coming back."""
        hops = headers.get(_HOPS)
        if hops is None:
            return self.first_hop
        if self._instance in hops or hops.count(b",") >= MAX_HOPS:
            message = "This gateway is pointed at itself: an upstream leads back to it. Check their URLs."
            raise ApiError(508, "loop_detected", message, headers=b"x-should-retry: false\r\n")
        return b"%b: %b, %b\r\n" % (_HOPS, hops, self._instance)

    def to_caller(self, headers: Headers) -> bytes:
        """An upstream sends the same names with every reply, so a format for each set of names is kept."""
        layout = self._layouts.get(names := b":".join(headers))
        if layout is None:
            if len(self._layouts) >= _MAX_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[names] = _layout_for([*filter(_passes_to_caller, headers)])
        lines, values_in = layout
        return lines % values_in(headers)


def _layout_for(names: list[bytes]) -> _Layout:
    return b"".join(b"%b: %%b\r\n" % name for name in names), itemgetter(*names) if names else lambda _: ()


def _passes_to_caller(name: bytes) -> bool:
    if b"%" in name:
        return False
    return name in _REPLY_NAMES or (name.startswith(_REPLY_PREFIXES) and name not in _ACCOUNT_NAMES)
