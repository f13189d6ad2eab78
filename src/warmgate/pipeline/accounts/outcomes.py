"""A call's outcome, read from the headers of its reply, so that a record says what its caller was told."""

import re
from functools import lru_cache

from warmgate.core.records import Outcome

_DETAIL = re.compile(r"detail=([a-z-]+)")


def outcome_in(headers: bytes) -> tuple[Outcome, str]:
    _, found, rest = headers.rpartition(b"cache-status: warmgate")
    return _read(rest.partition(b"\r")[0]) if found else ("bypass", "unanswered")


def request_id_in(headers: bytes) -> str:
    _, found, rest = headers.rpartition(b"x-warmgate-request-id: ")
    return rest.partition(b"\r")[0].decode() if found else ""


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
