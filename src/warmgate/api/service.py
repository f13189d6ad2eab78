"""Every route that is off the hot path. The dispatcher has checked the caller, and words the errors."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TYPE_CHECKING, NoReturn

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router

from warmgate.api.audited import audit_route_in
from warmgate.core.asgi import AsgiApp, Receive, Scope, Send
from warmgate.core.errors import ApiError, SetupError
from warmgate.dialects.endpoints import MODEL_ROUTES
from warmgate.engines.local import LocalModel

if TYPE_CHECKING:
    from warmgate.stores.cluster import Cluster

_BASE_URLS = "The base URL ends in /v1 for OpenAI clients, and has no path for Anthropic clients."


class _Service:
    def __init__(self, routes: Sequence[Route]) -> None:
        self._router = Router(routes, redirect_slashes=False, default=_not_found)

    def __del__(self) -> None:
        """A router refers to itself, so it would keep an old configuration until a full collection."""
        self._router.routes.clear()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With an app in the scope, Starlette raises instead of answering in plain text.
        scope["app"] = self._router
        try:
            await self._router(scope, receive, send)
        except HTTPException as error:
            headers = "".join(f"{name}: {value}\r\n" for name, value in (error.headers or {}).items())
            code = error.detail.lower().replace(" ", "_")
            raise ApiError(
                error.status_code, code, f"{error.detail}.", headers=headers.lower().encode()
            ) from None


def service_app(routes: Sequence[Route]) -> AsgiApp:
    app = _Service(routes)
    audit = audit_route_in(routes)
    return app if audit is None else audit.watching(app)


def health_routes(local_models: Collection[LocalModel], cluster: "Cluster | None") -> list[Route]:
    async def healthz(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readyz(request: Request) -> Response:
        parts = {} if cluster is None else cluster.health()
        if not all(model.ready for model in local_models):
            return JSONResponse({"status": "a local model is loading", **parts}, 503)
        return JSONResponse({"status": "degraded" if "down" in parts.values() else "ready", **parts})

    return [Route("/healthz", healthz), Route("/readyz", readyz)]


def reload_route(reload: Callable[[], Awaitable[list[str]]]) -> Route:
    async def answer(request: Request) -> Response:
        try:
            return JSONResponse({"reloaded": True, "needs_restart": await reload()})
        except SetupError as error:
            raise ApiError(400, "invalid_configuration", f"The old configuration stays. {error}") from None

    return Route("/admin/reload", answer, methods=["POST"])


async def _not_found(scope: Scope, receive: Receive, send: Send) -> NoReturn:
    path = scope["path"][:200]
    raise ApiError(404, "unknown_route", f"There is no route {scope['method']} {path}. {_advice_on(path)}")


def _advice_on(path: str) -> str:
    if path.startswith(("/admin/", "/ui", "/metrics")):
        return "It may be turned off in the configuration. /admin/openapi.json lists the admin routes."
    if path == "/" or path.startswith(("/health", "/ready")):
        return f"{_BASE_URLS} The dashboard is at /ui, and the checks are /healthz and /readyz."
    if _has_right_base(path):
        return f"The routes that call a model are {', '.join(sorted(map(bytes.decode, MODEL_ROUTES)))}."
    return _BASE_URLS


def _has_right_base(path: str) -> bool:
    """A wrong base URL leaves out /v1, or puts more before a route."""
    parts = path.split("/")[1:]
    return len(parts) > 1 and parts[0] == "v1" and "v1" not in parts[1:] and len(set(parts)) == len(parts)
