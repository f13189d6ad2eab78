"""Turns a connection's bytes into whole requests. llhttp parses; this adds limits and does no I/O."""

import re
from collections import deque
from collections.abc import Callable

import httptools

from warmgate.core.body_budget import SMALL_BODY_BYTES, BodyBudget
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Head, Headers
from warmgate.core.units import KB, format_size
from warmgate.http.known_head import KnownHead, learn_head
from warmgate.http.server_exchange import Owner, ServerExchange

MAX_HEAD_BYTES = 64 * KB
_SMALL_PART = 4 * KB
_MAX_WAITING = 16
_ABSOLUTE_TARGET = re.compile(rb"https?://([^/?#@]+)(?:/|(?=\?)|$)(.*)", re.IGNORECASE)


class RequestReader:
    """Whole requests gather in `ready`. After a refusal, which also goes there, nothing more is read."""

    def __init__(
        self, owner: Owner, from_loopback: bool, bodies: BodyBudget, screen: Callable[[Head], None]
    ) -> None:
        self.ready: deque[ServerExchange] = deque()
        self.receiving: ServerExchange | None = None
        self.awaits_continue = False
        self.stopped = False
        self._owner = owner
        self._from_loopback = from_loopback
        self._bodies = bodies
        # A larger body is read only after its sender has been let in.
        self._max_unscreened = min(bodies.max_body, SMALL_BODY_BYTES)
        self._screen = screen
        self._parser = httptools.HttpRequestParser(self)
        self._between_requests = True
        self._known: KnownHead | None = None
        self._missing = 0  # of the body behind a known head
        self._overhead = 0  # bytes read since the parser last gave us anything to keep
        self._read_bytes = 0  # since a read last began between requests, so no head is longer
        self._target = b""
        self._headers: Headers = {}
        self._parts: list[bytes] = []
        self._body_bytes = 0

    @property
    def in_head(self) -> bool:
        return self.receiving is None and (not self._between_requests or self._overhead > 0)

    def is_full(self) -> bool:
        """Reading goes on a little past a waiting request, or a caller who leaves would go unnoticed."""
        return len(self.ready) > _MAX_WAITING or any(each.claim for each in self.ready)

    def feed(self, data: bytes) -> ServerExchange | None:
        """In the common case, where `data` is one whole request and none waits, return it instead."""
        known = self._known
        if (
            known is not None
            and self._between_requests
            and (data[: known.body_at] == known.whole or known.recognise(data, self._max_unscreened))
        ):
            data = data[known.body_at :]
            exchange = ServerExchange(known.head, data, self._owner)
            if len(data) == known.length and not self.ready:
                return exchange
            self.receiving, self._missing, self._between_requests = exchange, known.length, False
        if self._missing:
            data = self._take_missing(data)
        if data:
            self._parse(data)
        return None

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
        if self.receiving is not None:
            self.receiving.release_body()
        self.receiving = self._known = None
        self.awaits_continue = False
        self._parts = []
        self._missing = 0

    def discard(self) -> None:
        """Stop, and drop the requests that wait."""
        self.stop()
        while self.ready:
            self.ready.pop().release_body()

    def release(self) -> None:
        """Break the cycles through the parser and the owner, so that no collection is needed."""
        self.discard()
        del self._parser, self._owner

    def on_message_begin(self) -> None:
        self._between_requests = False

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        headers = self._headers
        name, value = name.lower(), value.rstrip()
        if name in headers:
            if name == b"host":
                raise _malformed("it has two Host headers")
            value = b"%b, %b" % (headers[name], value)
        headers[name] = value

    def on_headers_complete(self) -> None:
        parser, target, headers = self._parser, self._target, self._headers
        has_host = b"host" in headers
        if target[0] != ord("/") and target != b"*":
            target = _origin_form(target, headers)
        exchange = self.receiving = self._new_exchange(parser.get_method(), target)
        self._headers = {}  # trailers land here, and are dropped
        if self._read_bytes > MAX_HEAD_BYTES:
            _check_head_size(target, headers)
        self._overhead = 0
        version = parser.get_http_version()
        exchange.chunked = version == "1.1"
        exchange.keep_alive = exchange.chunked and parser.should_keep_alive()
        if not exchange.chunked and (version != "1.0" or b"transfer-encoding" in headers):
            raise _malformed("use HTTP/1.1")
        if exchange.chunked and not has_host:
            raise _malformed("the Host header is missing")
        length = int(headers.get(b"content-length", b"0")[-32:])
        if length > self._max_unscreened or b"transfer-encoding" in headers or b"expect" in headers:
            self._prepare_for_body(exchange, length)

    def on_body(self, part: bytes) -> None:
        self._overhead = 0
        self._body_bytes += len(part)
        if self._body_bytes > self._max_unscreened and self.receiving is not None:
            self.receiving.grow_body(self._bodies, self._body_bytes)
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
        if self._headers:  # llhttp heeds `Connection: close` in a trailer, so a known head must too
            exchange.keep_alive &= self._parser.should_keep_alive()
            self._headers.clear()
        self._target = b""
        self._body_bytes = self._overhead = 0
        self.receiving = None
        self.awaits_continue = False
        self._between_requests = True

    def _take_missing(self, data: bytes) -> bytes:
        part, rest = data[: self._missing], data[self._missing :]
        self._missing -= len(part)
        self.on_body(part)
        if not self._missing:
            self.on_message_complete()
        return rest

    def _parse(self, data: bytes) -> None:
        starts_a_request = self._between_requests and not self.ready
        self._known = None if starts_a_request else self._known
        self._overhead += len(data)
        self._read_bytes = len(data) if self._between_requests else self._read_bytes + len(data)
        while data and not self.stopped:
            try:
                self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data, starts_a_request = self._without_upgrade(data[upgrade.args[0] :]), False
            except httptools.HttpParserCallbackError as error:
                if not isinstance(error.__context__, ApiError):
                    raise
                self.refuse(error.__context__)
            except httptools.HttpParserError as error:
                self.refuse(_malformed(str(error)))
            else:
                first = self.ready[0] if self.ready else self.receiving
                if self._overhead > MAX_HEAD_BYTES:
                    self.refuse(_head_too_large())
                elif starts_a_request and first is not None and first.keep_alive:
                    self._known = learn_head(data, first.head)
                return

    def _new_exchange(self, method: bytes, target: bytes) -> ServerExchange:
        return ServerExchange(Head(method, target, self._headers, self._from_loopback), b"", self._owner)

    def _prepare_for_body(self, exchange: ServerExchange, length: int) -> None:
        headers = exchange.head.headers
        if headers.get(b"transfer-encoding", b"chunked").lower() != b"chunked":
            raise _malformed("the only Transfer-Encoding accepted is chunked")
        self._bodies.check_size(length)
        self._screen(exchange.head)
        if b"expect" in headers and exchange.chunked:
            if headers[b"expect"].lower() != b"100-continue":
                raise ApiError(417, "expectation_failed", "The only Expect value accepted is 100-continue.")
            self.awaits_continue = True

    def _without_upgrade(self, rest: bytes) -> bytes:
        """Java and curl offer `Upgrade: h2c`, at which llhttp skips the body. Read the request again."""
        exchange = self.ready.pop()
        head = exchange.head
        if head.headers.pop(b"upgrade", None) is None or head.method == b"CONNECT":
            self.refuse(_malformed("tunnels are not served"))
            return b""
        self._parser = httptools.HttpRequestParser(self)
        target = head.path + (b"?" + head.query if head.query else b"")
        lines = b"".join(b"%b: %b\r\n" % header for header in head.headers.items())
        return b"%b %b HTTP/1.%d\r\n%b\r\n%b" % (head.method, target, exchange.chunked, lines, rest)


def _origin_form(target: bytes, headers: Headers) -> bytes:
    if (absolute := _ABSOLUTE_TARGET.fullmatch(target)) is None:
        raise _malformed("its target is neither a path nor an http URL, and tunnels are not served")
    headers[b"host"] = absolute[1]
    return b"/" + absolute[2]


def _check_head_size(target: bytes, headers: Headers) -> None:
    if len(target) + sum(len(name) + len(value) + 4 for name, value in headers.items()) > MAX_HEAD_BYTES:
        raise _head_too_large()


def _head_too_large() -> ApiError:
    return ApiError(
        431, "headers_too_large", f"The request's headers are over {format_size(MAX_HEAD_BYTES)}."
    )


def _malformed(cause: str) -> ApiError:
    return ApiError(400, "malformed_http", f"The request is not valid HTTP: {cause}.")
