"""Splits a multipart form without copying it. It searches a window at a time, so other threads get a turn."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from warmgate.core.errors import ApiError
from warmgate.core.units import KB
from warmgate.documents.library.refusals import invalid

MAX_FIELDS = 16
_MAX_HEAD_BYTES = 8 * KB
_WINDOW_BYTES = 256 * KB
_BOUNDARY = re.compile(
    r'multipart/form-data\s*;(?:.*;)?\s*boundary=(?:"([^"]{1,200})"|([^;\s"]{1,200}))', re.I
)
_PARAMETER = re.compile(r';\s*([a-z*]{1,20})=(?:"((?:\\"(?!;|$)|[^"])*)"|([^;\s]*))', re.I)


class Field(NamedTuple):
    filename: str | None
    value: memoryview


def read_form(content_type: str, body: bytes) -> dict[str, Field]:
    if (named := _BOUNDARY.match(content_type[:1000])) is None:
        raise invalid(None, "Send the file as multipart/form-data, with the fields `file` and `purpose`.")
    marker = b"\r\n--" + (named[1] or named[2]).encode("latin-1")
    at = len(marker) - 2 if body.startswith(marker[2:]) else _find(body, marker, 0) + len(marker)
    fields: dict[str, Field] = {}
    while not body.startswith(b"--", at):
        if (head_end := body.find(b"\r\n\r\n", at, at + _MAX_HEAD_BYTES)) < 0:
            raise _broken("a field's headers do not end")
        end = _find(body, marker, head_end + 2)
        name, filename = _disposition(body[at:head_end].decode(errors="replace"))
        if name in fields or len(fields) == MAX_FIELDS:
            raise _broken(f"it repeats a field, or has more than {MAX_FIELDS}")
        fields[name] = Field(filename, memoryview(body)[head_end + 4 : end])
        at = end + len(marker)
    return fields


def _find(body: bytes, marker: bytes, start: int) -> int:
    for window in range(start, len(body), _WINDOW_BYTES):
        if (found := body.find(marker, window, window + _WINDOW_BYTES + len(marker))) >= 0:
            return found
    raise _broken("it stops before its closing boundary")


def _disposition(head: str) -> tuple[str, str | None]:
    line = next((each for each in head.split("\r\n") if each.lower().startswith("content-disposition:")), "")
    given = {
        name.lower(): (quoted or bare).replace('\\"', '"').replace("\\\\", "\\").replace("%22", '"')
        for name, quoted, bare in _PARAMETER.findall(line)
    }
    if "name" not in given:
        raise _broken("a field has no name")
    if (extended := given.get("filename*", "")).lower().startswith("utf-8'"):
        return given["name"], unquote(extended.split("'", 2)[-1])
    return given["name"], given.get("filename")


def _broken(problem: str) -> ApiError:
    return invalid(None, f"The form cannot be read: {problem}.")
