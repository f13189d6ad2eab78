"""`/v1/files` in the shapes of Anthropic's Files API. The files are the same."""

from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from warmgate.api.documents.calls import Call, json_reply
from warmgate.api.documents.objects import Json
from warmgate.api.documents.paging import Paging, page_reply
from warmgate.stores.documents.records import FileRecord

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".htm": "text/html",
    ".html": "text/html",
    ".md": "text/markdown",
    ".pdf": "application/pdf",
    ".txt": "text/plain",
}


class _Listing(Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20
    page: str | None = None
    after_id: str | None = None  # this and the next are how earlier SDKs turn pages
    before_id: str | None = None


def is_anthropic(call: Call) -> bool:
    return "anthropic-version" in call.request.headers


def file_metadata(file: FileRecord) -> Json:
    suffix = PurePosixPath(file.filename).suffix.lower()
    return {
        "id": file.id,
        "type": "file",
        "filename": file.filename,
        "mime_type": _MEDIA_TYPES.get(suffix, "application/octet-stream"),
        "size_bytes": file.size,
        "created_at": _moment(file.created_at),
        "expires_at": _moment(file.expires_at),
        "downloadable": True,
    }


def deleted_reply(file_id: str) -> Response:
    return json_reply({"id": file_id, "type": "file_deleted"})


async def list_reply(call: Call, files: list[FileRecord]) -> Response:
    given, query = call.query(_Listing), call.request.query_params
    paging = Paging(given.page or given.after_id, given.before_id, limit=given.limit)
    if wanted := {*query.getlist("ids"), *query.getlist("ids[]")}:
        files, paging = [each for each in files if each.id in wanted], Paging(limit=len(wanted))
    return await page_reply(files, paging, lambda file: file.id, file_metadata, names_next_page=True)


def _moment(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
