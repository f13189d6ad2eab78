"""`/admin/keys`."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from warmgate.access.key_desk import KeyDesk
from warmgate.core.errors import ApiError
from warmgate.core.units import KB

_MAX_BODY = 128 * KB


def key_routes(desk: KeyDesk) -> list[Route]:
    async def list_keys(request: Request) -> Response:
        return _answer(await desk.overview())

    async def create_key(request: Request) -> Response:
        return _answer(await desk.create(await _fields(request)))

    async def rotate_key(request: Request) -> Response:
        return _answer(await desk.rotate(request.path_params["id"]))

    async def revoke_key(request: Request) -> Response:
        return _answer(await desk.revoke(request.path_params["id"]))

    return [
        Route("/admin/keys", list_keys),
        Route("/admin/keys", create_key, methods=["POST"]),
        Route("/admin/keys/{id}/rotate", rotate_key, methods=["POST"]),
        Route("/admin/keys/{id}/revoke", revoke_key, methods=["POST"]),
    ]


async def _fields(request: Request) -> object:
    # Limits that were overlooked would make a key that has none.
    if request.query_params:
        raise ApiError(400, "invalid_request", "A POST takes its fields in the body, not in the query.")
    if len(body := await request.body()) > _MAX_BODY:
        raise ApiError(413, "body_too_large", f"A key's terms may take {_MAX_BODY // KB} KB.")
    try:
        return msgspec.json.decode(body or b"{}")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ApiError(400, "invalid_request", f"Send a JSON object: {error}.") from None


def _answer(content: object) -> Response:
    return Response(msgspec.json.encode(content), 200, {"cache-control": "no-store"}, "application/json")
