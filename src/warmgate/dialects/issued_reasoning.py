"""Finds reasoning that only its issuer can read, in raw bytes.

Quotes inside a string are escaped, so nobody's text can pass for one of these fields.
"""

import re
from collections.abc import Iterator

from blake3 import blake3

from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.translation.sealing import SEAL, unseal

_FIELD = b'"encrypted_content"'
_VALUE = re.compile(rb'\s*:\s*"([^"]+)"')
_MOST_LOOKED_AT = 1000  # in one request
_SEALED = b'"' + SEAL.encode()


def encrypted_in(reply: bytes) -> list[ProviderId]:
    found, at = [], reply.find(_FIELD)
    while at >= 0:
        found += _named_at(reply, at)
        at = reply.find(_FIELD, at + 1)
    return found


def latest_encrypted_in(request: bytes) -> Iterator[ProviderId]:
    """The latest first."""
    at = len(request)
    for _ in range(_MOST_LOOKED_AT):
        if (at := request.rfind(_FIELD, 0, at)) < 0:
            return
        yield from _named_at(request, at)


def last_sealer_in(request: bytes) -> str | None:
    """The upstream behind the last translated turn, if that has a use for its reasoning."""
    at = request.rfind(_SEALED)
    if at < 0:
        return None
    opaque = unseal(request[at + 1 : request.find(b'"', at + 1)].decode(errors="replace"))
    return opaque.issuer if opaque is not None and opaque.payload else None


def _named_at(text: bytes, at: int) -> list[ProviderId]:
    value = _VALUE.match(text, at + len(_FIELD))
    if value is None or value[1].startswith(_SEALED[1:]):
        return []
    # Clients differ in which characters of base64 they escape.
    plain = value[1].replace(b"\\/", b"/").replace(b"\\u003d", b"=").replace(b"\\u002B", b"+")
    return [ProviderId("reasoning", "reasoning:" + blake3(plain).hexdigest(16))]
