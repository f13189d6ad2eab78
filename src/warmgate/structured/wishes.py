"""What a caller's headers ask of the checking of its answer."""

from typing import NamedTuple

from warmgate.core.config.structured import MAX_RETRIES, StreamMode
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers


class Wishes(NamedTuple):
    stream: StreamMode | None = None
    retries: int | None = None  # it can only lower the configured number


NO_WISHES = Wishes()


def wishes_in(headers: Headers) -> Wishes:
    """Raises ApiError."""
    stream, retries = headers.get(b"x-warmgate-json-stream"), headers.get(b"x-warmgate-json-retries")
    if stream is None and retries is None:
        return NO_WISHES
    return Wishes(None if stream is None else _mode(stream), None if retries is None else _count(retries))


def _mode(written: bytes) -> StreamMode:
    if (mode := written.strip().lower()) not in (b"live", b"held"):
        raise ApiError(400, "invalid_request", "`x-warmgate-json-stream` must be live or held.")
    return "live" if mode == b"live" else "held"


def _count(written: bytes) -> int:
    digit = written.strip()
    if not (len(digit) == 1 and digit.isdigit() and int(digit) <= MAX_RETRIES):
        raise ApiError(400, "invalid_request", f"`x-warmgate-json-retries` must be from 0 to {MAX_RETRIES}.")
    return int(digit)
