"""Single requests, for control and for checking what a caller really receives."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException

from .calls import Call
from .errors import InvalidRunError


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes
    arrivals: list[float]  # when each piece of the body was read


def get(port: int, path: str) -> bytes:
    with _connection(port) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != 200:
            raise InvalidRunError(f"GET {path} gave status {response.status}")
        return response.read()


def send(port: int, call: Call) -> Reply:
    with _connection(port) as connection:
        connection.request("POST", call.path, call.body, call.headers)
        response = connection.getresponse()
        pieces = [(piece, time.monotonic()) for piece in iter(response.read1, b"")]
    headers = {name.lower(): value for name, value in response.getheaders()}
    return Reply(response.status, headers, b"".join(piece for piece, _ in pieces), [at for _, at in pieces])


@contextmanager
def _connection(port: int) -> Iterator[HTTPConnection]:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            yield connection
    except (OSError, HTTPException) as error:
        raise InvalidRunError(f"a request failed: {error!r}") from error
