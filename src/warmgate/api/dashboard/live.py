"""`/admin/live/`."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.api.admin_requests import read_fields
from warmgate.telemetry.live.recent import Kind
from warmgate.telemetry.live.view import Window


class Figures(Protocol):
    async def traffic(self, window: Window) -> object: ...

    async def requests(self, kind: Kind) -> object: ...


class _Traffic(Struct, forbid_unknown_fields=True):
    window: Window = "5m"


class _Requests(Struct, forbid_unknown_fields=True):
    kind: Kind = "all"


def live_routes(figures: Figures, model_names: Sequence[str]) -> list[Route]:
    async def traffic(request: Request) -> Response:
        asked = await read_fields(request, _Traffic)
        return JSONResponse(await figures.traffic(asked.window))

    async def requests(request: Request) -> Response:
        asked = await read_fields(request, _Requests)
        return JSONResponse({"requests": await figures.requests(asked.kind)})

    async def models(request: Request) -> Response:
        return JSONResponse({"models": model_names})

    return [
        Route("/admin/live/traffic", traffic),
        Route("/admin/live/requests", requests),
        Route("/admin/live/models", models),
    ]
