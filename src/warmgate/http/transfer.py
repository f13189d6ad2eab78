"""What every transport does for one request: deadlines, decompression and back-pressure."""

import asyncio
import ssl
import zlib
from abc import ABC, abstractmethod
from os import strerror
from typing import NamedTuple

from warmgate.core.clock import Sweeper
from warmgate.core.codings import CODINGS, Inflater, content_coding
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.splice import Splice
from warmgate.core.transport import Receiver
from warmgate.core.units import format_duration


class Peer(NamedTuple):
    """An upstream, as a transport sees it."""

    name: str
    host: str
    port: int
    authority: bytes
    tls: ssl.SSLContext | None
    connect: float
    first_byte: float
    idle: float
    socket_path: str | None = None


class BaseTransfer(ABC):
    """A subclass reports what its source does through the `got_` methods."""

    __slots__ = (
        "_has_heard",
        "_inflater",
        "_now",
        "_paused",
        "_peer",
        "_receiver",
        "_since",
        "_source_ended",
        "_watched",
        "waiting_for",
    )

    def __init__(self, peer: Peer, sweeper: Sweeper, receiver: Receiver) -> None:
        self._peer = peer
        self._receiver: Receiver | None = receiver
        self._now = sweeper.clock.monotonic
        self._since = self._now()
        self.waiting_for = "first_byte"  # names a deadline of the peer
        self._inflater: Inflater | None = None
        self._paused = self._source_ended = self._has_heard = False
        self._watched = sweeper.watched
        self._watched.add(self)

    @abstractmethod
    def _set_reading(self, reading: bool) -> None: ...

    @abstractmethod
    def _close_source(self) -> None: ...

    def offer(self, splice: Splice) -> None:  # noqa: B027
        """Only a connection of our own sees the framing."""

    def pause(self) -> None:
        if not self._paused:
            self._paused = True
            self._set_reading(False)

    def resume(self) -> None:
        if self._paused:
            self._paused = False
            self._since = self._now()
            if self._inflater is None:
                self._set_reading(True)
            else:
                asyncio.get_running_loop().call_soon(self._inflate)

    def cancel(self) -> None:
        if self._receiver is not None:
            self._detach()
            self._close_source()

    def wait_for(self, deadline: str) -> None:
        self.waiting_for = deadline
        self._since = self._now()

    def check_deadlines(self, now: float) -> None:
        if self._has_heard:
            self._has_heard, self._since = False, now
        allowed = getattr(self._peer, self.waiting_for)
        if now - self._since > allowed and not self._paused:
            what = "accept a connection" if self.waiting_for == "connect" else "send anything"
            problem = f"did not {what} for {format_duration(allowed)} (`timeouts.{self.waiting_for}`)"
            self.fail(problem, 504, "upstream_timeout")

    def got_head(self, status: int, headers: Headers) -> None:
        if b"content-encoding" in headers and (coding := content_coding(headers[b"content-encoding"])):
            if coding not in CODINGS:
                return self.fail("compressed its reply in a coding that was not asked for")
            self._inflater = Inflater()
        if self._receiver is not None:
            self._receiver.on_head(status, headers)
        return None

    def got_data(self, chunk: bytes) -> None:
        # Servers send a stream's headers at once and then read the prompt, so the first wait ends here.
        self.waiting_for = "idle"
        self._has_heard = True  # cheaper than reading the clock
        if self._inflater is not None:
            self._inflater.feed(chunk)
            self._inflate()
        elif self._receiver is not None:
            self._receiver.on_data(chunk)

    def got_end(self) -> None:
        self._source_ended = True
        if self._inflater is not None and self.waiting_for == "idle":
            self._inflate()
        elif (receiver := self._receiver) is not None:
            self._detach()
            receiver.on_end()

    def fail(self, problem: str, status: int = 502, code: str = "upstream_failed") -> None:
        if (receiver := self._receiver) is not None:
            self.cancel()
            receiver.on_failure(ApiError(status, code, f"The upstream `{self._peer.name}` {problem}."))

    def fail_to_connect(self, error: BaseException) -> None:
        self.fail(f"could not be reached: {_describe(error)}", code="upstream_unreachable")

    def _detach(self) -> None:
        self._receiver = None
        self._watched.discard(self)

    def _inflate(self) -> None:
        """One step a turn of the loop, so that a small reply that unpacks to gigabytes harms nobody."""
        inflater, receiver = self._inflater, self._receiver
        if inflater is None or receiver is None or self._paused:
            return
        if inflater.has_work:
            try:
                output = inflater.step()
            except zlib.error:
                self.fail("sent damaged compressed data")
                return
            if output:
                receiver.on_data(output)
            self._set_reading(False)
            asyncio.get_running_loop().call_soon(self._inflate)
        elif not self._source_ended:
            self._set_reading(True)
        elif inflater.complete:
            self._detach()
            receiver.on_end()
        else:
            self.fail("sent compressed data that stops short")


def _describe(error: BaseException) -> str:
    """The cause without the address, which is the operator's business and not the caller's."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return f"the TLS handshake failed ({error.reason})"
    if isinstance(error, OSError) and error.errno:
        return strerror(error.errno) if error.errno > 0 else "its host name is unknown"
    return "the connection failed"
