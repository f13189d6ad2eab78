"""Signatures and encrypted reasoning, which only their issuer can read.

A translated reply carries them in the caller's own slot for such things (`signature`, `encrypted_content`,
`reasoning_details`), wrapped with the issuer's name. The wrapping is no secret and proves nothing: a writer
takes named fields from a payload, and treats them as the caller's words.
"""

import base64
from typing import Any

import msgspec

SEAL = "warmgate-sealed.1."


class Opaque(msgspec.Struct, frozen=True):
    """`payload` holds the issuer's own fields, by the API that it spoke.

    messages    `signature`, or the `data` of a redacted block
    responses   `encrypted_content`, perhaps with the item's `id`
    chat        `reasoning_details` (a list), or `extra_content` with the `call_id` of the call that had it

    It is empty where the issuer gave nothing, but the caller's API demands a signature.
    """

    issuer: str  # an upstream's name; empty for what came unwrapped, from an upstream of the caller's API
    api: str
    payload: dict[str, Any]


def seal(opaque: Opaque) -> str:
    return SEAL + base64.urlsafe_b64encode(msgspec.json.encode(opaque)).decode().rstrip("=")


def unseal(token: str) -> Opaque | None:
    """None if the gateway did not wrap it."""
    if not token.startswith(SEAL):
        return None
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(token[len(SEAL) :] + "=="), type=Opaque)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
