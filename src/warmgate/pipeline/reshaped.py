"""A stored answer in the shape that a caller asked for."""

import asyncio

from warmgate.cache.entries import Entry
from warmgate.cache.shapes import PLAIN, STREAM_WITH_USAGE
from warmgate.core.config.schema import Api
from warmgate.core.units import KB
from warmgate.dialects.reshaping import as_plain, as_stream
from warmgate.dialects.translation.replies.apis import APIS
from warmgate.pipeline.responder import EVENT_STREAM, JSON
from warmgate.pipeline.translating import TRANSLATED

# About a millisecond's work.
_MOST_ON_THE_LOOP = 64 * KB


async def reshaped(api: Api, entry: Entry, shape: bytes) -> Entry | None:
    """None if anything would be lost."""
    if len(entry.body) > _MOST_ON_THE_LOOP:
        return await asyncio.to_thread(_reshaped, api, entry, shape)
    return _reshaped(api, entry, shape)


def _reshaped(api: Api, entry: Entry, shape: bytes) -> Entry | None:
    first, _, marks = entry.headers.partition(b"\r\n")
    if entry.status != 200 or not first.startswith(b"content-type"):
        return None
    was_stream = b"event-stream" in first.lower()
    body = as_plain(api, entry.body) if was_stream else entry.body
    if body is not None and was_stream and TRANSLATED in marks and not APIS[api].dialect.judge(body).tokens:
        return None  # its upstream gave no usage, and the zeros are the gateway's
    if body is not None and shape != PLAIN:
        body = as_stream(api, body, shape == STREAM_WITH_USAGE)
    if body is None:
        return None
    marks += b"x-warmgate-reshaped: from-%b\r\n" % (b"stream" if was_stream else b"plain")
    return entry._replace(headers=(JSON if shape == PLAIN else EVENT_STREAM) + marks, body=body)
