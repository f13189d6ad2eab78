"""The process that serves a model: `python -m warmgate.engines.server FOLDER LISTENING_DESCRIPTOR`."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from warmgate.core.errors import ApiError
from warmgate.engines.chat_reply import ChatReply, Piece, error_body, event
from warmgate.engines.chat_request import read_chat_request
from warmgate.engines.limits import BACKLOG, LARGEST_BODY, RUNNING_CALLS, WAITING_CALLS
from warmgate.engines.mistral import Engine
from warmgate.engines.parent import Parent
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


@web.middleware
async def _errors_in_openai_shape(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return _error_response(error)
    except web.HTTPRequestEntityTooLarge:
        return _error_response(ApiError(413, "request_too_large", "The request body is too large."))
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
        message = "The local model serves only POST /v1/chat/completions."
        return _error_response(ApiError(error.status, "unknown_url", message))


def _error_response(error: ApiError) -> web.Response:
    return web.Response(status=error.status, body=error_body(error), content_type="application/json")


async def _serve(engine: Engine, listener: socket.socket, parent: Parent) -> None:
    app = web.Application(middlewares=[_errors_in_openai_shape], client_max_size=LARGEST_BODY)
    app.router.add_post("/v1/chat/completions", ChatCompletions(engine).answer)
    # Cancelling the handler is what stops generation when a caller disconnects.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=BACKLOG).start()
    parent.succeed("ready")
    await asyncio.Event().wait()


def _remove_socket(path: str) -> None:
    os.unlink(path)
    os.rmdir(os.path.dirname(path))


def main(folder: Path, listener: socket.socket) -> None:
    # A service manager signals every process at once. The gateway ends this one after its streams finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent = Parent(tidy=lambda: _remove_socket(listener.getsockname()))
    try:
        engine = Engine(folder)
    except ValueError as error:
        parent.fail(str(error))
    asyncio.run(_serve(engine, listener, parent))


if __name__ == "__main__":
    main(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
