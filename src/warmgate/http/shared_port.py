"""One port for several workers.

On Linux each worker has sockets of its own, and the kernel spreads connections over them by a hash of the
caller's address. They are all made once, so that hash never changes, which QUIC's datagrams depend on.
Other systems do not spread: there the workers accept from one socket, and the first takes all datagrams.
"""

import os
import socket
import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

from warmgate.core.addresses import Address
from warmgate.core.errors import SetupError

BACKLOG = 4096


def cannot_listen(place: str, error: OSError) -> SetupError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    return SetupError(f"Cannot listen on {place}: {cause}. Choose another --host or --port.")


class SharedPort:
    """The supervisor's side. Callers are queued from the moment that it is made. Raises SetupError."""

    def __init__(
        self, address: Address, workers: int, has_datagrams: bool, spreads: bool = sys.platform == "linux"
    ) -> None:
        self.address, self._spreads = address, spreads
        self._streams: list[list[socket.socket]] = [[] for _ in range(workers)]
        self._datagrams: list[list[socket.socket]] = [[] for _ in range(workers)]
        place = str(address)
        try:
            found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
            for family, where in dict.fromkeys((each[0], each[4]) for each in found):
                self._bind_all(self._streams, family, socket.SOCK_STREAM, where)
            place = f"{self.address} (UDP, for `http.http3`)"
            for stream in self._streams[0] if has_datagrams else ():
                self._bind_all(self._datagrams, stream.family, socket.SOCK_DGRAM, stream.getsockname())
        except OSError as error:
            self.close()
            raise cannot_listen(place, error) from None

    def descriptors(self) -> tuple[list[list[int]], list[list[int]]]:
        """Each worker's, for TCP and for UDP."""
        streams, datagrams = (
            [[each.fileno() for each in own] for own in kind] for kind in (self._streams, self._datagrams)
        )
        return streams, datagrams

    def close(self) -> None:
        for each in chain(*self._streams, *self._datagrams):
            each.close()

    def _bind_all(self, sockets: list[list[socket.socket]], family: int, kind: int, where: Any) -> None:
        for number, own in enumerate(sockets):
            if number == 0 or self._spreads:
                own.append(new := socket.socket(family, kind))
                self._bind(new, (where[0], self.address.port, *where[2:]), is_first=number == 0)
                self.address = self.address._replace(port=new.getsockname()[1])
            elif kind == socket.SOCK_STREAM:
                own.append(sockets[0][-1].dup())

    def _bind(self, new: socket.socket, where: Any, is_first: bool) -> None:
        if new.family == socket.AF_INET6:
            new.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        if new.type == socket.SOCK_STREAM:
            new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # The first offers to share only once it is bound, so that it fails beside another gateway's workers.
        if not is_first:
            new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        new.bind(where)
        if self._spreads:
            new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        if new.type == socket.SOCK_STREAM:
            new.listen(BACKLOG)


class PortShare:
    """A worker's side. It holds every worker's sockets, so that it can stand in for one that is absent."""

    def __init__(
        self, worker: int, streams: Sequence[Sequence[int]], datagrams: Sequence[Sequence[int]]
    ) -> None:
        self.worker = worker
        self.streams = [[socket.socket(fileno=each) for each in own] for own in streams]
        self.datagrams = [[socket.socket(fileno=each) for each in own] for own in datagrams]
        for each in chain(*self.streams, *self.datagrams):
            each.set_inheritable(False)

    def close(self) -> None:
        for each in chain(*self.streams, *self.datagrams):
            each.close()
