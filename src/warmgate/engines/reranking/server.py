"""The process that scores passages: `python -m warmgate.engines.reranking.server FOLDER DESCRIPTOR`."""

import asyncio
from functools import partial

import msgspec
from aiohttp import web

from warmgate.engines.listening import serve_model
from warmgate.engines.reranking.cross_encoder import CrossEncoder


async def answer(model: CrossEncoder, request: web.Request) -> web.Response:
    """Only the gateway calls it, with a query and a list of passages."""
    query, passages = msgspec.json.decode(await request.read(), type=tuple[str, list[str]])
    scores = []
    # On a thread, so that this loop sees the gateway hang up and scores no more.
    for passage in passages:
        scores.append(await asyncio.to_thread(model.score, query, passage))
    return web.Response(body=msgspec.json.encode(scores), content_type="application/json")


if __name__ == "__main__":
    serve_model("/scores", lambda folder: partial(answer, CrossEncoder(folder)))
