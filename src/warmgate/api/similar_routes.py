"""`/v1/feedback` and `/admin/cache/similar`."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.api.admin_requests import read_fields
from warmgate.core.errors import ApiError
from warmgate.pipeline.similar.evidence import MAX_RECENT
from warmgate.stores.similar_store import HitRow

_REQUEST_ID = re.compile(r"req_([0-9a-f]{1,15})")


class _Feedback(Struct):
    """Other fields, such as a comment, are let by."""

    request_id: str
    wrong: bool = True


class _Reporting(Struct, forbid_unknown_fields=True):
    recent: Annotated[int, Meta(ge=0, le=MAX_RECENT)] = 0


def similar_routes(
    describe: Callable[[int], Awaitable[dict[str, Any]]],
    report: Callable[[int, str | None], Awaitable[HitRow | None]],
) -> list[Route]:
    async def status(request: Request) -> Response:
        return JSONResponse(await describe((await read_fields(request, _Reporting)).recent))

    async def feedback(request: Request) -> Response:
        given = await read_fields(request, _Feedback)
        if (written := _REQUEST_ID.fullmatch(given.request_id.strip())) is None:
            message = "`request_id` must be the value of a reply's x-warmgate-request-id header."
            raise ApiError(400, "invalid_request", message, param="request_id")
        if not given.wrong:
            return JSONResponse({"request_id": written[0], "removed": False})
        try:
            hit = await report(int(written[1], 16), request.scope["state"]["tenant"])
        except OSError as error:
            raise ApiError(503, "feedback_not_durable", f"Send it again later: {error}.") from None
        if hit is None:
            message = (
                "No similar hit of yours has this id. To replace an exact entry, ask again with"
                " `Cache-Control: no-cache`."
            )
            raise ApiError(404, "not_found", message, param="request_id")
        return JSONResponse({"request_id": written[0], "removed": True, "tier": hit.tier})

    return [
        Route("/v1/feedback", feedback, methods=["POST"]),
        Route("/admin/cache/feedback", feedback, methods=["POST"]),
        Route("/admin/cache/similar", status, methods=["GET", "POST"]),
    ]
