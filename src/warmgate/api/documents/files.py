"""`/v1/files`."""

import asyncio
import re
import unicodedata
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta
from starlette.responses import Response

from warmgate.api.documents.anthropic_files import deleted_reply, file_metadata, is_anthropic, list_reply
from warmgate.api.documents.calls import Call, Endpoints, json_reply
from warmgate.api.documents.multipart import Field, read_form
from warmgate.api.documents.objects import deleted_object, file_object
from warmgate.api.documents.paging import Paging, page_reply
from warmgate.core.units import MB
from warmgate.documents.library.refusals import invalid
from warmgate.stores.documents.records import FileRecord

PURPOSES = ("assistants", "user_data", "file-extract", "vision", "batch", "fine-tune", "evals")
MAX_FILENAME = 512
_LIFETIMES = range(3600, 30 * 86400 + 1)
_ANTHROPIC_LIFETIMES = range(3600, 90 * 86400 + 1)
_SPLIT_IN_PLACE = MB
# Controls, line breaks, and the marks that make text read backwards.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class _Listing(Paging):
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 10_000
    purpose: str | None = None


def file_endpoints() -> Endpoints:
    return {
        "/v1/files": {"POST": _create, "GET": _list},
        "/v1/files/{file}": {"GET": _retrieve, "DELETE": _delete},
        "/v1/files/{file}/content": {"GET": _content},
    }


async def _create(call: Call) -> Response:
    kind, body = call.request.headers.get("content-type", ""), await call.body()
    is_small = len(body) <= _SPLIT_IN_PLACE
    form = read_form(kind, body) if is_small else await asyncio.to_thread(read_form, kind, body)
    if (file := form.get("file")) is None or not file.value:
        raise invalid("file", "The form needs a `file` that is not empty.")
    purpose = _text(form, "purpose") or ("user_data" if is_anthropic(call) else "")
    if purpose not in PURPOSES:
        raise invalid("purpose", f"`purpose` must be one of {', '.join(PURPOSES)}.")
    filename = unicodedata.normalize("NFC", _NOT_TEXT.sub("\ufffd", file.filename or "upload"))
    if len(filename) > MAX_FILENAME:
        raise invalid("file", f"A file's name has at most {MAX_FILENAME} characters.")
    record = await call.services.files.add(call.tenant, filename, purpose, file.value, _lifetime(form))
    return _file_reply(call, record)


async def _list(call: Call) -> Response:
    files = list(call.services.catalog.of(call.tenant).files.values())
    if is_anthropic(call):
        return await list_reply(call, files)
    listing = call.query(_Listing)
    if listing.purpose is not None:
        files = [each for each in files if each.purpose == listing.purpose]
    return await page_reply(files, listing, lambda file: file.id, file_object)


async def _retrieve(call: Call) -> Response:
    return _file_reply(call, call.services.catalog.file(call.tenant, call.path("file")))


async def _delete(call: Call) -> Response:
    await call.services.files.delete(call.tenant, call.path("file"))
    if is_anthropic(call):
        return deleted_reply(call.path("file"))
    return json_reply(deleted_object(call.path("file"), "file"))


async def _content(call: Call) -> Response:
    file = call.services.catalog.file(call.tenant, call.path("file"))
    headers = {"x-content-type-options": "nosniff"}
    if file.purpose == "file-extract":
        text = await call.services.sources.utf8(call.tenant, file.id)
        return Response(text, headers=headers, media_type="text/plain; charset=utf-8")
    headers["content-disposition"] = f"attachment; filename*=UTF-8''{quote(file.filename, safe='')}"
    data = await call.services.files.original(call.tenant, file)
    return Response(data, headers=headers, media_type="application/octet-stream")


def _file_reply(call: Call, file: FileRecord) -> Response:
    return json_reply(file_metadata(file) if is_anthropic(call) else file_object(file))


def _text(form: dict[str, Field], name: str) -> str:
    return bytes(form[name].value[:100]).decode(errors="replace") if name in form else ""


def _lifetime(form: dict[str, Field]) -> int | None:
    if seconds := _text(form, "expires_in_seconds"):
        if not seconds.isdecimal() or int(seconds) not in _ANTHROPIC_LIFETIMES:
            limits = f"{_ANTHROPIC_LIFETIMES[0]} to {_ANTHROPIC_LIFETIMES[-1]}"
            raise invalid("expires_in_seconds", f"`expires_in_seconds` must be from {limits}.")
        return int(seconds)
    if not any(name.startswith("expires_after") for name in form):
        return None
    anchor, seconds = _text(form, "expires_after[anchor]"), _text(form, "expires_after[seconds]")
    if anchor != "created_at" or not seconds.isdecimal() or int(seconds) not in _LIFETIMES:
        limits = f"{_LIFETIMES[0]} to {_LIFETIMES[-1]}"
        raise invalid(
            "expires_after", f"Give `expires_after[anchor]=created_at`, and `[seconds]` from {limits}."
        )
    return int(seconds)
