"""One call to a documents route: who makes it, and what it says."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from warmgate.core.errors import ApiError
from warmgate.core.units import MB, format_size
from warmgate.documents.library import Library
from warmgate.documents.library.refusals import invalid

if TYPE_CHECKING:
    from warmgate.documents.library.services import Services

T = TypeVar("T")

MAX_JSON_BYTES = 2 * MB
POLL_AFTER_MS = 50


class Call(NamedTuple):
    request: Request
    tenant: str
    library: Library
    services: "Services"

    def path(self, name: str) -> str:
        return str(self.request.path_params[name])

    async def body(self) -> bytes:
        """The server has read it all, and Starlette's own method would copy it."""
        body: bytes = (await self.request.receive()).get("body", b"")
        return body

    async def fields(self, kind: type[T]) -> T:
        if len(body := await self.body()) > MAX_JSON_BYTES:
            raise ApiError(413, "request_too_large", f"This route takes up to {format_size(MAX_JSON_BYTES)}.")
        try:
            return msgspec.json.decode(body or b"{}", type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise invalid(None, f"The body is not valid: {str(error)[:300]}.") from None

    def query(self, kind: type[T]) -> T:
        given = {name: value for name, value in self.request.query_params.items() if value}
        try:
            return msgspec.convert(given, kind, strict=False)
        except msgspec.ValidationError as error:
            raise invalid(None, f"The query is not valid: {str(error)[:300]}.") from None


Endpoint = Callable[[Call], Awaitable[Response]]
Endpoints = dict[str, Mapping[str, Endpoint]]  # by path, and then by method


def route(library: Library, path: str, by_method: Mapping[str, Endpoint]) -> Route:
    async def answer(request: Request) -> Response:
        tenant = request.scope["state"]["tenant"]
        call = Call(request, tenant, library, await library.services_for(tenant))
        return await by_method["GET" if request.method == "HEAD" else request.method](call)

    return Route(path, answer, methods=list(by_method))


def json_reply(value: object) -> Response:
    headers = {"openai-poll-after-ms": str(POLL_AFTER_MS)}
    return Response(msgspec.json.encode(value), headers=headers, media_type="application/json")
