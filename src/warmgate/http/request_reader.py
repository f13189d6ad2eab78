"""Turns a connection's bytes into whole requests. llhttp parses; this adds limits and does no I/O."""

from collections import deque
from collections.abc import Callable

import httptools

from warmgate.core.errors import ApiError, body_too_large
from warmgate.core.exchange import Headers
from warmgate.core.units import KB, format_size
from warmgate.http.server_exchange import Owner, ServerExchange

MAX_HEAD_BYTES = 64 * KB
_SMALL_PART = 4 * KB
# A larger body is read only after its sender has been let in.
_UNSCREENED_BYTES = 256 * KB


class RequestReader:
    """Whole requests gather in `ready`. After a refusal, which also goes there, nothing more is read."""

    def __init__(
        self, owner: Owner, from_loopback: bool, max_body: int, screen: Callable[[ServerExchange], None]
    ) -> None:
        self.ready: deque[ServerExchange] = deque()
        self.receiving: ServerExchange | None = None
        self.awaits_continue = False
        self.stopped = False
        self.head_bytes = 0  # read since the parser last gave us anything to keep
        self._owner = owner
        self._from_loopback = from_loopback
        self._max_body = max_body
        self._screen = screen
        self._parser = httptools.HttpRequestParser(self)
        self._target = b""
        self._headers: Headers = {}
        self._parts: list[bytes] = []
        self._body_bytes = 0

    @property
    def in_head(self) -> bool:
        return self.receiving is None and bool(self._target or self.head_bytes)

    def feed(self, data: bytes) -> None:
        self.head_bytes += len(data)
        while data and not self.stopped:
            try:
                self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade(data[upgrade.args[0] :])
            except httptools.HttpParserCallbackError as error:
                if not isinstance(error.__context__, ApiError):
                    raise
                self.refuse(error.__context__)
            except httptools.HttpParserError as error:
                self.refuse(_malformed(str(error)))
            else:
                if self.head_bytes > MAX_HEAD_BYTES:
                    self.refuse(_head_too_large())
                return

    def refuse(self, error: ApiError) -> None:
        # What follows a request that asked to close is an error to llhttp, but needs no answer.
        if not self.ready or self.ready[-1].keep_alive:
            exchange = self.receiving or self._new_exchange(b"GET", self._target)
            exchange.refusal = error
            exchange.keep_alive = False
            self.ready.append(exchange)
        self.stop()

    def stop(self) -> None:
        self.stopped = True
        self.receiving = None
        self.awaits_continue = False
        self._parts = []

    def release(self) -> None:
        """Break the cycles through the parser and the owner, so that no collection is needed."""
        self.stop()
        self.ready.clear()
        del self._parser, self._owner

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        headers = self._headers
        name = name.lower()
        if name in headers:
            if name == b"host":
                raise _malformed("it has two Host headers")
            value = b"%b, %b" % (headers[name], value)
        headers[name] = value

    def on_headers_complete(self) -> None:
        parser, target, headers = self._parser, self._target, self._headers
        if not target.startswith(b"/"):
            target = _origin_form(target, headers)
        exchange = self.receiving = self._new_exchange(parser.get_method(), target)
        self._headers = {}  # trailers land here, and are dropped
        if self.head_bytes + len(target) > MAX_HEAD_BYTES:
            _check_head_size(target, headers)
        self.head_bytes = 0
        version = parser.get_http_version()
        if version == "1.1":
            exchange.chunked = True
            exchange.keep_alive = parser.should_keep_alive()
            if b"host" not in headers:
                raise _malformed("the Host header is missing")
        elif version != "1.0" or b"transfer-encoding" in headers:
            raise _malformed("use HTTP/1.1")
        length = int(headers.get(b"content-length", b"0")[-64:])
        if (
            length > _UNSCREENED_BYTES
            or length > self._max_body
            or b"transfer-encoding" in headers
            or b"expect" in headers
        ):
            self._prepare_for_body(exchange, length)

    def on_body(self, part: bytes) -> None:
        self.head_bytes = 0
        self._body_bytes += len(part)
        if self._body_bytes > self._max_body:
            raise body_too_large(self._max_body)
        parts = self._parts
        if parts and len(parts[-1]) < _SMALL_PART:
            parts[-1] += part  # or tiny chunks would cost many times their size
        else:
            parts.append(part)

    def on_message_complete(self) -> None:
        exchange = self.receiving
        assert exchange is not None
        exchange.body = b"".join(self._parts)
        self.ready.append(exchange)
        self._parts.clear()
        self._headers.clear()
        self._target = b""
        self._body_bytes = self.head_bytes = 0
        self.receiving = None
        self.awaits_continue = False

    def _new_exchange(self, method: bytes, target: bytes) -> ServerExchange:
        exchange = ServerExchange(method, target, self._headers, self._from_loopback)
        exchange.owner = self._owner
        exchange.refusal = None
        exchange.chunked = exchange.keep_alive = False
        return exchange

    def _prepare_for_body(self, exchange: ServerExchange, length: int) -> None:
        headers = exchange.headers
        if headers.get(b"transfer-encoding", b"chunked").strip().lower() != b"chunked":
            raise _malformed("the only Transfer-Encoding accepted is chunked")
        if length > self._max_body:
            raise body_too_large(self._max_body)
        self._screen(exchange)
        if b"expect" in headers and exchange.chunked:
            if headers[b"expect"].strip().lower() != b"100-continue":
                raise ApiError(417, "expectation_failed", "The only Expect value accepted is 100-continue.")
            self.awaits_continue = True

    def _without_upgrade(self, rest: bytes) -> bytes:
        """Java and curl offer `Upgrade: h2c`, at which llhttp skips the body. Read the request again."""
        exchange = self.ready.pop()
        if exchange.headers.pop(b"upgrade", None) is None or exchange.method == b"CONNECT":
            self.refuse(_malformed("tunnels are not served"))
            return b""
        self._parser = httptools.HttpRequestParser(self)
        target = exchange.path + (b"?" + exchange.query if exchange.query else b"")
        lines = b"".join(b"%b: %b\r\n" % header for header in exchange.headers.items())
        return b"%b %b HTTP/1.%d\r\n%b\r\n%b" % (exchange.method, target, exchange.chunked, lines, rest)


def _origin_form(target: bytes, headers: Headers) -> bytes:
    _, separator, rest = target.partition(b"://")
    if not separator:
        return target
    headers[b"host"], _, path = rest.partition(b"/")
    return b"/" + path


def _check_head_size(target: bytes, headers: Headers) -> None:
    if len(target) + sum(len(name) + len(value) + 4 for name, value in headers.items()) > MAX_HEAD_BYTES:
        raise _head_too_large()


def _head_too_large() -> ApiError:
    return ApiError(
        431, "headers_too_large", f"The request's headers are over {format_size(MAX_HEAD_BYTES)}."
    )


def _malformed(cause: str) -> ApiError:
    return ApiError(400, "malformed_http", f"The request is not valid HTTP: {cause}.")
