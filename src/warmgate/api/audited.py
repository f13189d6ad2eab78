"""`/admin/audit`, and what the audit log is told of the routes that call no model.

Only fields that are known to hold no secret are recorded, and only once the route has accepted them.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.api.audited_objects import ObjectRequest
from warmgate.core.asgi import AsgiApp, Message, Receive, Scope, Send
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Head, Notes
from warmgate.core.units import KB
from warmgate.pipeline.stored_objects import ObjectRoute
from warmgate.telemetry.audit.writer import AuditWriter

_MAX_READ = 128 * KB
_MAX_FIELD = 4 * KB
_MAX_PATH = 200
_METHODS = (b"GET", b"HEAD", b"POST", b"PUT", b"PATCH", b"DELETE", b"OPTIONS")
# Not `key`, `prefix`, `body` or `headers`, which may hold a secret or a prompt.
_ASKED = frozenset(
    {"action", "all", "pinned", "tenant", "model", "models", "name", "expires", "priority", "request_id"}
    | {"budget", "budget_per", "rpm", "tpm", "concurrency", "upstream", "weight"}
)
_ANSWERED = frozenset({"id", "purged", "pinned", "unpinned", "needs_restart"})


class AuditRoute(Route):
    """The application that serves this route also reports its other requests to the log."""

    def __init__(self, writer: AuditWriter, flush_records: Callable[[], None]) -> None:
        async def audit(request: Request) -> Response:
            """The audit log's last record, and whether it is keeping up."""
            return JSONResponse(writer.describe())

        super().__init__("/admin/audit", audit)
        self._writer, self._flush_records = writer, flush_records

    def watching(self, app: AsgiApp) -> AsgiApp:
        return partial(self._serve, app)

    def notes_for(self, head: Head, route: ObjectRoute, tenant: str) -> Notes:
        return ObjectRequest(self._note_request, head, route, tenant)

    def note_denial(self, routes: Sequence[Route], head: Head) -> None:
        """Only the route's pattern is recorded, since a stranger wrote the path."""
        asked = head.path[:_MAX_PATH].decode("latin-1")
        path = next((route.path for route in routes if route.path_regex.match(asked)), None)
        method = head.method.decode() if head.method in _METHODS else None
        self._writer.note_denial(method=method, path=path, status=401)

    async def _serve(self, app: AsgiApp, scope: Scope, receive: Receive, send: Send) -> None:
        is_action = scope["path"].startswith("/admin") and scope["method"] not in ("GET", "HEAD")
        if not is_action and scope["state"]["tenant"] is None:
            await app(scope, receive, send)
            return
        seen = _Seen(receive, send)
        try:
            await app(scope, seen.receive, seen.send)
        except ApiError as error:
            seen.status = error.status
            raise
        finally:
            path = scope["path"] if seen.status < 400 else _known_part_of(scope)
            if is_action:
                self._note_action(scope["method"], path, seen)
            else:
                self._note_request(scope["state"]["tenant"], scope["method"], path, seen.status)

    def _note_request(self, tenant: str, method: str, path: str | None, status: int) -> None:
        self._note("request", tenant=tenant, method=method, path=path and path[:_MAX_PATH], status=status)

    def _note_action(self, method: str, path: str | None, seen: "_Seen") -> None:
        fields = {}
        if seen.status < 400:
            fields = {"asked": _fields_in(seen.asked, _ASKED), "result": _fields_in(seen.answered, _ANSWERED)}
        self._note("admin", method=method, path=path and path[:_MAX_PATH], status=seen.status, **fields)

    def _note(self, kind: str, **details: object) -> None:
        self._flush_records()  # calls that ended earlier come earlier in the log
        self._writer.note(kind, **details)


def audit_route_in(routes: Sequence[Route]) -> AuditRoute | None:
    return next((route for route in routes if isinstance(route, AuditRoute)), None)


class _Seen:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self.status = 500
        self.asked = self.answered = b""

    async def receive(self) -> Message:
        message = await self._receive()
        self.asked = self.asked or message.get("body", b"")[:_MAX_READ]
        return message

    async def send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        self.answered = self.answered or message.get("body", b"")[:_MAX_READ]
        await self._send(message)


def _known_part_of(scope: Scope) -> str | None:
    """A path that was refused may have a key where an id belongs."""
    if "endpoint" not in scope:
        return None
    names = {str(value): f"{{{name}}}" for name, value in scope["path_params"].items()}
    if any("/" in value for value in names):
        return None
    return "/".join(names.get(part, part) for part in scope["path"].split("/"))


def _fields_in(body: bytes, names: frozenset[str]) -> Mapping[str, object]:
    try:
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        return {
            name: msgspec.json.decode(value)
            for name, value in fields.items()
            if name in names and len(value) <= _MAX_FIELD
        }
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}
