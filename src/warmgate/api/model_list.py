"""`/v1/models`, in OpenAI's shape or in Anthropic's."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.routing.catalog import Catalog
from warmgate.routing.models import ModelTable


def model_routes(table: ModelTable, catalog: Catalog) -> list[Route]:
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
        names = await catalog.names()
        data = [describe(request, name) for name in names]
        if "anthropic-version" in request.headers:
            first, last = (names[0], names[-1]) if names else (None, None)
            return JSONResponse({"data": data, "has_more": False, "first_id": first, "last_id": last})
        return JSONResponse({"object": "list", "data": data})

    async def get_model(request: Request) -> Response:
        return JSONResponse(describe(request, request.path_params["name"]))

    return [Route("/v1/models", list_models), Route("/v1/models/{name:path}", get_model)]
