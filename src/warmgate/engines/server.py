"""The process that serves a model: `python -m warmgate.engines.server FOLDER LISTENING_DESCRIPTOR`."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from aiohttp import web

from warmgate.core.errors import ApiError
from warmgate.engines.chat_reply import ChatReply, Piece, error_body, event
from warmgate.engines.chat_request import read_chat_request
from warmgate.engines.limits import RUNNING_CALLS, WAITING_CALLS
from warmgate.engines.listening import serve_model
from warmgate.engines.mistral import Engine
from warmgate.engines.workers import Workers


class ChatCompletions:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._workers = Workers(RUNNING_CALLS, WAITING_CALLS)

    async def answer(self, http_request: web.Request) -> web.StreamResponse:
        request = read_chat_request(await http_request.read())
        reply = ChatReply(request)
        async with aclosing(self._workers.run(self._engine.pieces(request))) as pieces:
            if request.stream:
                return await _stream(http_request, reply, pieces)
            body = reply.whole([piece async for piece in pieces])
            return web.Response(body=body, content_type="application/json")


async def _stream(request: web.Request, reply: ChatReply, pieces: AsyncIterator[Piece]) -> web.StreamResponse:
    # The status waits for the first piece, so that a refusal can still be a 400.
    first = await anext(pieces)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
    # A caller may leave at any time, and that is no fault.
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write(reply.events(first))
        try:
            async for piece in pieces:
                await response.write(reply.events(piece))
        except ApiError as error:
            await response.write_eof(event(error_body(error)))
        else:
            await response.write_eof(reply.last_events())
    return response


if __name__ == "__main__":
    serve_model("/v1/chat/completions", lambda folder: ChatCompletions(Engine(folder)).answer)
