"""The ways in which an attempt goes wrong, and whose fault each is."""

import math
from email.utils import parsedate_to_datetime
from enum import Enum
from types import MappingProxyType

from warmgate.core.exchange import Headers
from warmgate.dialects.complaints import blames_the_account, blames_the_request, is_overflow, is_throttling


class Setback(Enum):
    UNREACHABLE = "no connection could be made"
    BROKEN = "the target failed, or its account did"
    THROTTLED = "the target asked for a pause"
    DENIED = "this target will not serve the request, though another may"
    # Told from words that a caller could have had quoted back, so it counts against no target.
    UNAVAILABLE = "the status blames the request, but the reply says that the account cannot serve it now"
    TOO_LONG = "the prompt does not fit the model"
    REFUSED = "the request is at fault"


_BY_STATUS = MappingProxyType(
    {
        401: Setback.BROKEN,
        402: Setback.BROKEN,
        403: Setback.DENIED,
        404: Setback.DENIED,
        408: Setback.BROKEN,
        429: Setback.THROTTLED,
    }
)


def is_outage(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def in_status(status: int) -> Setback | None:
    """None if it takes the body to tell. Some servers answer 500 to a prompt that is too long."""
    return Setback.BROKEN if status > 500 else _BY_STATUS.get(status)


def in_report(status: int, headers: Headers, report: bytes) -> Setback:
    """For an error's body, or an error inside a 200."""
    if is_overflow(report):
        return Setback.TOO_LONG
    if status == 200 and is_throttling(report):
        return Setback.THROTTLED
    if 400 <= status < 500 and (headers.get(b"x-should-retry") == b"true" or blames_the_account(report)):
        return Setback.UNAVAILABLE
    is_callers = blames_the_request(report) if status == 200 else status < 500
    return Setback.REFUSED if is_callers else Setback.BROKEN


def retry_after(headers: Headers, wall: float) -> float | None:
    """The seconds that a reply asks to be left alone for."""
    for name, unit in ((b"retry-after-ms", 0.001), (b"retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, b"")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0)
    try:
        return max(
            parsedate_to_datetime(headers.get(b"retry-after", b"").decode("latin-1")).timestamp() - wall, 0
        )
    except (ValueError, OverflowError):
        return None
