"""What every model's process does: load the model, and answer one route on the socket that it was lent."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from warmgate.core.errors import ApiError, SetupError
from warmgate.engines.chat_reply import error_body
from warmgate.engines.limits import BACKLOG, LARGEST_BODY
from warmgate.engines.parent import Parent


def serve_model(route: str, load: Callable[[Path], Handler]) -> None:
    """The process's arguments are the model's folder and the listening descriptor."""
    folder, listener = Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2]))
    # A service manager signals every process at once. The gateway ends this one after its streams finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent = Parent(tidy=lambda: _remove_socket(listener.getsockname()))
    try:
        answer = load(folder)
    except (SetupError, ValueError) as error:
        parent.fail(str(error))
    asyncio.run(_serve(route, answer, listener, parent))


async def _serve(route: str, answer: Handler, listener: socket.socket, parent: Parent) -> None:
    app = web.Application(middlewares=[_errors_in_openai_shape(route)], client_max_size=LARGEST_BODY)
    app.router.add_post(route, answer)
    # Cancelling the handler is what stops the work when a caller disconnects.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=BACKLOG).start()
    parent.succeed("ready")
    await asyncio.Event().wait()


def _errors_in_openai_shape(route: str) -> Middleware:
    @web.middleware
    async def reword(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except ApiError as error:
            return _error_response(error)
        except web.HTTPRequestEntityTooLarge:
            return _error_response(ApiError(413, "request_too_large", "The request body is too large."))
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
            message = f"The local model serves only POST {route}."
            return _error_response(ApiError(error.status, "unknown_url", message))

    return reword


def _error_response(error: ApiError) -> web.Response:
    return web.Response(status=error.status, body=error_body(error), content_type="application/json")


def _remove_socket(path: str) -> None:
    os.unlink(path)
    os.rmdir(os.path.dirname(path))
