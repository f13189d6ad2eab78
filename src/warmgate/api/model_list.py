"""`/v1/models`, in OpenAI's shape or in Anthropic's."""

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.access.callers import Allowance
from warmgate.access.gate import Gate
from warmgate.core.errors import ApiError
from warmgate.routing.catalog import Catalog
from warmgate.routing.models import ModelTable

_MAX_PAGE = 1000


def model_routes(table: ModelTable, catalog: Catalog, gate: Gate) -> list[Route]:
    def allowance_of(request: Request) -> Allowance | None:
        return gate.bearer_of(dict(request.headers.raw)).allowance

    def describe(request: Request, name: str) -> dict[str, object]:
        if "anthropic-version" in request.headers:
            shape = {
                "type": "model",
                "display_name": name,
                "created_at": "1970-01-01T00:00:00Z",
                "lifecycle": "active",
            }
            return {"id": name, **shape, "apis": table.apis_of(name)}
        return {
            "id": name,
            "object": "model",
            "created": 0,
            "owned_by": "warmgate",
            "apis": table.apis_of(name),
        }

    async def list_models(request: Request) -> Response:
        allowance = allowance_of(request)
        names = [name for name in await catalog.names() if allowance is None or allowance.allows_model(name)]
        if "anthropic-version" not in request.headers:
            return JSONResponse({"object": "list", "data": [describe(request, name) for name in names]})
        page, has_more = _page_of(names, request.query_params)
        first, last = (page[0], page[-1]) if page else (None, None)
        data = [describe(request, name) for name in page]
        return JSONResponse({"data": data, "has_more": has_more, "first_id": first, "last_id": last})

    async def get_model(request: Request) -> Response:
        name = request.path_params["name"]
        if (allowance := allowance_of(request)) is not None:
            allowance.check_model(name)
        return JSONResponse(describe(request, name))

    return [Route("/v1/models", list_models), Route("/v1/models/{name:path}", get_model)]


def _page_of(names: list[str], query: QueryParams) -> tuple[list[str], bool]:
    """The page that Anthropic's parameters ask for, and whether there is more in that direction."""
    stages = query.getlist("lifecycle") + query.getlist("lifecycle[]")
    if stages and "active" not in ",".join(stages).split(","):
        return [], False
    start = _place_of(names, query, "after_id") + 1 if query.get("after_id") else 0
    end = _place_of(names, query, "before_id") if query.get("before_id") else len(names)
    between, limit = names[start:end], _limit_in(query) or len(names)
    goes_back = query.get("before_id") and not query.get("after_id")
    return between[-limit:] if goes_back else between[:limit], len(between) > limit


def _place_of(names: list[str], query: QueryParams, cursor: str) -> int:
    if query[cursor] not in names:
        raise ApiError(400, "invalid_request", f"`{cursor}` names no model in the list.", param=cursor)
    return names.index(query[cursor])


def _limit_in(query: QueryParams) -> int | None:
    if not (limit := query.get("limit")):
        return None
    if not (limit.isdecimal() and len(limit) < 10 and 1 <= int(limit) <= _MAX_PAGE):
        raise ApiError(400, "invalid_request", f"`limit` must be from 1 to {_MAX_PAGE}.", param="limit")
    return int(limit)
