"""The process that embeds texts: `python -m warmgate.engines.embedding.server FOLDER DESCRIPTOR`."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

import msgspec
from aiohttp import web

from warmgate.engines.embedder import Encoder, Tokens
from warmgate.engines.embedding.request import EmbeddingRequest, read_embedding_request, too_long
from warmgate.engines.embedding.scheduler import Scheduler
from warmgate.engines.embedding.weights import Floats
from warmgate.engines.fields import invalid
from warmgate.engines.limits import CHARACTERS_A_TOKEN
from warmgate.engines.listening import serve_model

_Item = TypeVar("_Item")


class Embeddings:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._scheduler = Scheduler(encoder)

    async def answer(self, http_request: web.Request) -> web.Response:
        request = read_embedding_request(await http_request.read(), self._encoder.dimensions)
        with self._scheduler.place(len(request.texts)):
            tokens = [self._tokens(at, text, request) async for at, text in _in_turns(request.texts)]
            vectors = await self._scheduler.embed(tokens)
            data = [_item(at, vector, request) async for at, vector in _in_turns(vectors)]
        used = sum(map(len, tokens))
        usage = {"prompt_tokens": used, "total_tokens": used}
        reply = {"object": "list", "data": data, "model": request.model, "usage": usage}
        return web.Response(body=msgspec.json.encode(reply), content_type="application/json")

    def _tokens(self, index: int, text: str, request: EmbeddingRequest) -> Tokens:
        limit = self._encoder.max_tokens
        longest = limit * CHARACTERS_A_TOKEN
        if len(text) > longest and not request.truncate:
            raise too_long(index, f"{len(text)} characters", f"{limit} tokens and {longest} characters")
        tokens = self._encoder.tokenize(text[:longest], truncate=request.truncate)
        if len(tokens) > limit:
            raise too_long(index, f"{len(tokens)} tokens", f"{limit} tokens")
        if not tokens:
            raise invalid("input", f"input {index} has no tokens")
        return tokens


def _item(index: int, vector: Floats, request: EmbeddingRequest) -> msgspec.Raw:
    embedding = b64encode(vector.astype("<f4").tobytes()).decode() if request.as_base64 else vector.tolist()
    return msgspec.Raw(msgspec.json.encode({"object": "embedding", "index": index, "embedding": embedding}))


async def _in_turns(items: Iterable[_Item]) -> AsyncIterator[tuple[int, _Item]]:
    """Number the items, and let other calls in between them."""
    for index, item in enumerate(items):
        if index:
            await asyncio.sleep(0)
        yield index, item


if __name__ == "__main__":
    serve_model("/v1/embeddings", lambda folder: Embeddings(Encoder(folder)).answer)
