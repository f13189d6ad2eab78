"""Compressed request bodies."""

import asyncio
import zlib

from warmgate.core.body_budget import BodyBudget
from warmgate.core.codings import CODINGS, Inflater, content_coding
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange


async def decompress(exchange: Exchange, budget: BodyBudget) -> None:
    coding = content_coding(exchange.head.headers.get(b"content-encoding"))
    if coding is None:
        return
    if coding not in CODINGS:
        message = "The only Content-Encoding values accepted are gzip and deflate."
        raise ApiError(415, "unsupported_encoding", message, headers=b"accept-encoding: gzip, deflate\r\n")
    inflater, body = Inflater(), bytearray()
    inflater.feed(exchange.body)
    while inflater.has_work and not exchange.done:
        try:
            body += inflater.step()
        except zlib.error as error:
            raise ApiError(
                400, "invalid_encoding", f"The body is not valid {coding.decode()}: {error}."
            ) from None
        exchange.grow_body(budget, len(body))
        await asyncio.sleep(0)
    if not inflater.complete:
        raise ApiError(400, "invalid_encoding", "The compressed body stops short.")
    exchange.body = bytes(body)
