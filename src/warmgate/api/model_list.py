"""`/v1/models`, in OpenAI's shape or in Anthropic's."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.access.callers import Allowance
from warmgate.access.gate import Gate
from warmgate.routing.catalog import Catalog
from warmgate.routing.models import ModelTable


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
        data = [describe(request, name) for name in names]
        if "anthropic-version" in request.headers:
            first, last = (names[0], names[-1]) if names else (None, None)
            return JSONResponse({"data": data, "has_more": False, "first_id": first, "last_id": last})
        return JSONResponse({"object": "list", "data": data})

    async def get_model(request: Request) -> Response:
        name = request.path_params["name"]
        if (allowance := allowance_of(request)) is not None:
            allowance.check_model(name)
        return JSONResponse(describe(request, name))

    return [Route("/v1/models", list_models), Route("/v1/models/{name:path}", get_model)]
