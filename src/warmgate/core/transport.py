"""How a request reaches an upstream, and how the reply comes back."""

from typing import Protocol

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.splice import Splice


class Receiver(Protocol):
    """Gets `on_head`, any number of `on_data`, then `on_end`; or `on_failure` at any point, and no more.

    None of these is called from within `Transport.send`, nor after `Transfer.cancel`.
    """

    def on_head(self, status: int, headers: Headers) -> None: ...

    def on_data(self, chunk: bytes) -> None:
        """A non-empty part of the body, already decompressed."""

    def on_end(self) -> None: ...

    def on_failure(self, error: ApiError) -> None: ...


class Transfer(Protocol):
    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def cancel(self) -> None: ...

    def offer(self, splice: Splice) -> None:
        """It may give reads to this in place of its receiver, and hands over before it tells that more."""


class Transport(Protocol):
    def send(self, method: bytes, target: bytes, headers: bytes, body: bytes, receiver: Receiver) -> Transfer:
        """Send one request. `headers` is a block of lines, without Host and the framing headers."""

    async def close(self) -> None: ...
