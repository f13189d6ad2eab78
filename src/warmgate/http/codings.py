"""The content codings of replies, and the choice among them."""

import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

import zstandard

_MAX_OFFER_BYTES = 1024
_OFFER = re.compile(rb"\s*([\w*-]+)\s*(?:;\s*q\s*=\s*(0(?:\.\d*)?|1(?:\.0*)?)\s*)?")


class Coding(NamedTuple):
    name: bytes
    compress: Callable[[bytes], bytes]


# The fastest levels: the higher ones take several times as long to save a few percent more.
_BEST_FIRST = (
    Coding(b"zstd", lambda body: zstandard.compress(body, 1)),
    Coding(b"gzip", lambda body: zlib.compress(body, 1, wbits=31)),
)


def choose_coding(accept_encoding: bytes) -> Coding | None:
    """The one that the caller weighs most, or None if it would rather have the reply as it is."""
    if len(accept_encoding) > _MAX_OFFER_BYTES:
        return None
    offers = map(_OFFER.fullmatch, accept_encoding.lower().split(b","))
    weights = {offer[1]: float(offer[2] or 1) for offer in offers if offer}

    def weight(name: bytes) -> float:
        return weights.get(name, weights.get(b"*", 0))

    best = max(_BEST_FIRST, key=lambda coding: weight(coding.name))
    return best if 0 < weight(best.name) >= weight(b"identity") else None
