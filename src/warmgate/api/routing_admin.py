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
from warmgate.routing.fleet import Fleet, Served
from warmgate.routing.models import ModelTable
from warmgate.routing.reports import describe
from warmgate.stores.decisions import Weight, about_trial, about_weight

_NOT_SHARED = (
    "Valkey cannot be reached, so this holds only on this host for now. The others follow when it is back."
)


class _CanaryAction(Struct, forbid_unknown_fields=True):
    model: str
    action: Literal["rollback", "resume"]


class _WeightChange(Struct, forbid_unknown_fields=True):
    """A `weight` of null brings back the configured one."""

    model: str
    upstream: str
    weight: Weight | None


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
        self._decisions = fleet.decisions
        self._models = models
        self._tenants = tenants
        self._now = now
        self._liken = liken

    def routes(self) -> list[Route]:
        return [
            Route("/admin/routing", self._status),
            Route("/admin/routing/explain", self._explain, methods=["POST"]),
            Route("/admin/routing/canary", self._canary, methods=["POST"]),
            Route("/admin/routing/weight", self._weight, methods=["POST"]),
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
        reason = None if asked.action == "resume" else "an operator asked for it"
        return self._changed(served, await self._decisions.order(about_trial(served.trial.name), reason))

    async def _weight(self, request: Request) -> Response:
        asked = await read_fields(request, _WeightChange)
        if (served := self._served.get(asked.model)) is None:
            raise ApiError(404, "not_found", f"There is no model `{asked.model[:200]}` with targets.")
        if asked.upstream not in (upstreams := served.upstreams()):
            problem = f"has no target on `{asked.upstream[:200]}`. Its upstreams: {', '.join(upstreams)}"
            raise ApiError(404, "not_found", f"The model `{asked.model}` {problem}.")
        subject = about_weight(asked.model, asked.upstream)
        return self._changed(served, await self._decisions.order(subject, weight=asked.weight))

    def _changed(self, served: Served, is_shared: bool | None) -> Response:
        reach = {"shared": is_shared, "warning": _NOT_SHARED if is_shared is False else None}
        return JSONResponse(describe(served, self._now()) | reach)
