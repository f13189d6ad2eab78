"""Adds blocks to a whole reply.

They stand at its top level, because callers send the message itself back on their next turn.
"""

from types import MappingProxyType

from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.dialects.translation.requests.raw_objects import encoded, members
from warmgate.structured.shaping.contents import completion_blocks, decoded, message_blocks, response_blocks
from warmgate.structured.shaping.options import Options, Stamp

_READERS = MappingProxyType(
    {
        "chat": ("choices", completion_blocks),
        "responses": ("output", response_blocks),
        "messages": ("content", message_blocks),
    }
)


def shaped_reply(api: Api, body: bytes, options: Options, stamp: Stamp) -> bytes:
    """The body with `blocks` added. One that cannot be read comes back unchanged."""
    if not options.blocks or api not in _READERS:
        return body
    answer, read = _READERS[api]
    reply = decoded(body)
    if reply is None or not isinstance(reply.get(answer), list) or not (fields := members(Raw(body))):
        return body
    return bytes(encoded({**fields, "blocks": read(reply, stamp)}))
