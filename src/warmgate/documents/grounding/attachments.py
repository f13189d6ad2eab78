"""The files within a conversation, in any API's shape."""

import binascii
from collections.abc import Iterator
from typing import NamedTuple

from warmgate.core.errors import ApiError
from warmgate.dialects.translation.requests.raw_objects import Members, elements, members, text
from warmgate.documents.library import Inline, is_own_id

FILE_TYPES = ("file", "input_file", "document")
_LONGEST_DATA_HEAD = 256
_ENDINGS = {"application/pdf": ".pdf", "text/html": ".html", "text/markdown": ".md", "text/csv": ".csv"}


class Attachment(NamedTuple):
    turn: int
    path: tuple[int, ...]  # its place in the turn's content, and then in a tool's result
    number: int  # among all the request's files, with those that pass through
    source: str | Inline
    context: str = ""  # what the caller says of it


def attachments_in(turns: list[Members], reads_inline: bool) -> Iterator[Attachment]:
    """The gateway's own files and, with `reads_inline`, those sent whole, but no URL. Raises ApiError."""
    files = ((at, path, part) for at, turn in enumerate(turns) for path, part in _file_parts(turn, ()))
    for number, (at, path, part) in enumerate(files):
        if text(part.get("type")) == "document":
            source = _document(part, reads_inline)
        else:
            source = _file(members(part.get("file")) or part, reads_inline)
        if source is not None:
            yield Attachment(at, path, number, source, text(part.get("context")) or "")


def parts_field(holder: Members) -> str:
    return "output" if text(holder.get("type")) == "function_call_output" else "content"


def _file_parts(holder: Members, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Members]]:
    for place, part in enumerate(map(members, elements(holder.get(parts_field(holder))))):
        kind = text(part.get("type"))
        if kind in FILE_TYPES:
            yield (*path, place), part
        elif kind == "tool_result" and not path:
            yield from _file_parts(part, (place,))


def _file(file: Members, reads_inline: bool) -> str | Inline | None:
    if file_id := text(file.get("file_id")):
        return file_id if is_own_id(file_id) else None
    if not reads_inline or (data := text(file.get("file_data"))) is None:
        return None
    head, mark, _ = data[:_LONGEST_DATA_HEAD].partition(";base64,")
    media_type = head.removeprefix("data:").partition(";")[0] if mark else ""
    return _decoded(text(file.get("filename")), media_type, data[len(head + mark) :] if mark else data)


def _document(block: Members, reads_inline: bool) -> str | Inline | None:
    source, title = members(block.get("source")), text(block.get("title"))
    kind, data = text(source.get("type")), text(source.get("data"))
    if kind == "file":
        return _file(source, False)
    if not reads_inline or data is None:
        return None
    if kind == "text":
        return Inline(title or "document.txt", data.encode(), is_text=True)
    return _decoded(title, text(source.get("media_type")) or "", data) if kind == "base64" else None


def _decoded(name: str | None, media_type: str, data: str) -> Inline | None:
    if media_type.startswith(("image/", "audio/", "video/")):  # which some providers take as files
        return None
    try:
        return Inline(name or f"document{_ENDINGS.get(media_type, '')}", binascii.a2b_base64(data))
    except ValueError:
        message = f"The file {(name or '')[:200]!r} is not in base64."
        raise ApiError(400, "invalid_file", message) from None
