"""Shapes one caller's reply, and marks it with whose it is."""

import re
from typing import NamedTuple

from warmgate.core.config.schema import Api
from warmgate.core.config.structured import ShapingConfig
from warmgate.core.exchange import Headers
from warmgate.structured.shaping import Options, Stamp, StreamShaper, shaped_reply

_REQUEST_ID = re.compile(rb"^x-warmgate-request-id: (\w+)", re.MULTILINE)
_TRACE_PARENT = re.compile(rb"\s*[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


class Shaping(NamedTuple):
    config: ShapingConfig
    api: Api
    tenant: str
    options: Options
    request_headers: Headers

    def head(self, headers: bytes) -> bytes:
        return headers

    def whole(self, headers: bytes, body: bytes) -> bytes:
        return shaped_reply(self.api, body, self.options, self._stamp(headers))

    def stream(self, headers: bytes) -> StreamShaper:
        return StreamShaper(self.api, self.options, self._stamp(headers), self.config.max_hold)

    def _stamp(self, headers: bytes) -> Stamp:
        request = found[1].decode() if (found := _REQUEST_ID.search(headers)) else ""
        trace = _TRACE_PARENT.match(self.request_headers.get(b"traceparent", b""))
        allowed = self.config.blocks.get(self.tenant)
        return Stamp(
            self.tenant,
            trace[1].decode() if trace else request,
            request,
            None if allowed is None else frozenset(allowed),
        )
