"""A call's outcome, read from the headers of its reply, so that a record says what its caller was told."""

import re
from functools import lru_cache

from warmgate.core.records import Outcome

_REQUEST_ID = b"x-warmgate-request-id: "
_DETAIL = re.compile(r"detail=([a-z-]+)")


def outcome_in(headers: bytes) -> tuple[Outcome, str]:
    at = headers.rfind(b"cache-status: warmgate; ")
    return ("bypass", "unanswered") if at < 0 else _read(headers[at : headers.find(b"\r", at)])


def request_id_in(headers: bytes) -> str:
    at = headers.rfind(_REQUEST_ID)
    return "" if at < 0 else headers[at + len(_REQUEST_ID) : headers.find(b"\r", at)].decode()


@lru_cache(maxsize=256)
def _read(line: bytes) -> tuple[Outcome, str]:
    status = line.decode()
    detail = found[1] if (found := _DETAIL.search(status)) else ""
    if "; hit" in status or "fwd=stale" in status:
        return "hit", detail
    if "fwd=bypass" in status:
        return "bypass", detail
    if "fwd=partial" in status:
        return "miss", "partial"
    return ("collapsed" if "collapsed" in status else "miss"), detail
