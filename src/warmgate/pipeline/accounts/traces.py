"""W3C trace context, on its way in and out."""

import re
from collections.abc import Callable

from warmgate.core.records import Trace

_TRACEPARENT = re.compile(rb"(?!ff)([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?")


def begin_trace(traceparent: bytes, share: float, random_bits: Callable[[int], int]) -> Trace:
    """A header that is not valid is ignored, as the standard asks."""
    span_id, given = random_bits(64) or 1, _TRACEPARENT.fullmatch(traceparent.strip())
    if given is not None and not (given[1] == b"00" and given[5]):
        trace_id, parent_id = int(given[2], 16), int(given[3], 16)
        if trace_id and parent_id:
            return Trace(trace_id, parent_id, span_id, bool(int(given[4], 16) & 1))
    return Trace(random_bits(128) or 1, 0, span_id, random_bits(32) < share * 2**32)


def traceparent_of(trace: Trace, span_id: int) -> bytes:
    return b"traceparent: 00-%032x-%016x-%02x\r\n" % (trace.trace_id, span_id, trace.is_sampled)
