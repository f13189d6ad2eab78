"""`/admin/cache/`."""

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.cache.chains import prefix_chain
from warmgate.core.errors import ApiError
from warmgate.core.labels import Selector
from warmgate.pipeline.forwarder import Forwarder


class _Selection(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelled field must not widen a purge to everything."""

    tenant: str | None = None
    model: str | None = None
    prefix: list[dict[str, object]] | None = None
    key: str | None = None


def cache_routes(forwarder: Forwarder) -> list[Route]:
    async def purge(request: Request) -> Response:
        return JSONResponse({"purged": await forwarder.purge(_selector(await request.body()))})

    return [Route("/admin/cache/purge", purge, methods=["POST"])]


def _selector(body: bytes) -> Selector:
    try:
        chosen = msgspec.json.decode(body, type=_Selection)
        key = None if chosen.key is None else bytes.fromhex(chosen.key)
        return Selector(chosen.tenant, chosen.model, prefix_chain(chosen.prefix or ()), key)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        message = (
            f"Send a JSON object with any of tenant, model, prefix (a list of messages) and key: {error}."
        )
        raise ApiError(400, "invalid_selection", message) from None
