"""`/ui`. These files need no key, so they hold no data."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from xxhash import xxh3_64_hexdigest

from warmgate.core.errors import ApiError

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses every string that would be read as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


class _File(NamedTuple):
    body: bytes
    media_type: str
    etag: str


class Pages:
    def __init__(self) -> None:
        self._files: dict[str, _File] = {}

    def routes(self) -> list[Route]:
        return [Route("/ui", self._redirect), Route("/ui/{name:path}", self._serve)]

    async def _redirect(self, request: Request) -> Response:
        return RedirectResponse("ui/")  # relative, like every link, for a proxy that adds a prefix

    async def _serve(self, request: Request) -> Response:
        self._files = self._files or await asyncio.to_thread(_read_files)
        file = self._files.get(request.path_params["name"] or "index.html")
        if file is None:
            raise ApiError(404, "not_found", "The dashboard has no such file. It is at /ui.")
        headers = _HEADERS | {"etag": file.etag}
        if request.headers.get("if-none-match") == file.etag:
            return Response(status_code=304, headers=headers)
        return Response(file.body, headers=headers, media_type=file.media_type)


def _read_files() -> dict[str, _File]:
    bodies = {path: path.read_bytes() for path in _FOLDER.rglob("*") if path.suffix in _TYPES}
    return {
        path.relative_to(_FOLDER).as_posix(): _File(body, _TYPES[path.suffix], f'"{xxh3_64_hexdigest(body)}"')
        for path, body in bodies.items()
    }
