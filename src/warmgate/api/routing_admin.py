"""`/admin/routing`."""

from collections.abc import Callable, Collection
from typing import Literal

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.api.admin_requests import read_fields
from warmgate.core.errors import ApiError
from warmgate.routing.conditions import Liken
from warmgate.routing.explaining import Question, explain
from warmgate.routing.fleet import Fleet
from warmgate.routing.models import ModelTable
from warmgate.routing.reports import describe


class _CanaryAction(Struct, forbid_unknown_fields=True):
    model: str
    action: Literal["rollback", "resume"]


class RoutingAdmin:
    def __init__(
        self,
        fleet: Fleet,
        models: ModelTable,
        tenants: Collection[str],
        now: Callable[[], float],
        liken: Liken | None,
    ) -> None:
        self._served = fleet.served
        self._models = models
        self._tenants = tenants
        self._now = now
        self._liken = liken

    def routes(self) -> list[Route]:
        return [
            Route("/admin/routing", self._status),
            Route("/admin/routing/explain", self._explain, methods=["POST"]),
            Route("/admin/routing/canary", self._canary, methods=["POST"]),
        ]

    async def _status(self, request: Request) -> Response:
        now = self._now()
        return JSONResponse({"models": {name: describe(each, now) for name, each in self._served.items()}})

    async def _explain(self, request: Request) -> Response:
        question = await read_fields(request, Question)
        return JSONResponse(await explain(self._models, question, self._tenants, self._now(), self._liken))

    async def _canary(self, request: Request) -> Response:
        asked = await read_fields(request, _CanaryAction)
        served = self._served.get(asked.model)
        if served is None or served.trial is None:
            raise ApiError(404, "not_found", f"There is no model `{asked.model[:200]}` with a canary.")
        if asked.action == "resume":
            served.trial.resume()
        else:
            served.trial.roll_back("an operator asked for it")
        return JSONResponse(describe(served, self._now()))
