"""Reads logs of requests: our audit log with prompts, bare bodies, and the lines of a batch file."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from warmgate.core.errors import SetupError
from warmgate.core.text_files import likely_encoding
from warmgate.core.units import MB, format_size
from warmgate.telemetry.audit.chain import FORMAT_VERSION, NewerFormatError, files_in

MAX_FILE_BYTES = 512 * MB
NO_PROMPT = "recorded without their prompts"
UNREADABLE = "unreadable"
_MAX_NAMED_LINES = 5
# Not `splitlines`, which also splits at characters that JSON allows inside a string.
_LINE = re.compile(r"([^\r\n]*)(?:\r*\n|\r|\Z)")
_PATHS = {"chat": "/v1/chat/completions"} | {
    api: f"/v1/{api}" for api in ("responses", "messages", "embeddings")
}

_Count = Annotated[int, Meta(ge=0, le=10**10)]
_Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class Logged(Struct, gc=False):
    place: str  # its file and line
    body: bytes
    path: str
    tenant: str = ""
    headers: dict[str, str] = {}
    time: float | None = None
    bypass_reason: str | None = None  # as the gateway gave it
    tokens: int = 0  # spent or saved; 0 if the log does not say
    output_tokens: int = 0
    cost: float | None = None


class _AuditLine(Struct):
    time: datetime
    kind: str
    tenant: str = ""
    api: str = "chat"
    errand: str = ""
    failed: bool = False
    left: bool = False
    cache: str = ""
    detail: str = ""
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    saved_tokens: _Count = 0
    cost: _Dollars | None = None
    saved_cost: _Dollars = 0.0
    request: str | None = None


class _Wrapper(Struct):
    """OpenAI's batch files hold a request under `body`, and Anthropic's under `params`."""

    body: Raw = Raw()
    params: Raw = Raw()
    url: str | None = None
    tenant: str | None = None
    headers: dict[str, str] | None = None
    time: Annotated[float, Meta(ge=0, lt=1e10)] | datetime | None = None


class LogReader:
    def __init__(self, api: str | None) -> None:
        """`api` is for lines that name none. Without it, that is told from the request's fields."""
        self.left_out: Counter[str] = Counter()
        self.complaints: list[str] = []  # about the first few unreadable lines
        self._api = api

    def read(self, path: Path) -> Iterator[Logged]:
        """A file, or an audit log's folder. Raises SetupError."""
        try:
            for file in [each for _, each in files_in(path)] if path.is_dir() else [path]:
                yield from self._read_file(file)
        except OSError as error:
            raise SetupError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
        except NewerFormatError as error:
            raise SetupError(f"Cannot read {path}: {error}.") from None

    def reject(self, place: str, cause: object) -> None:
        self.left_out[UNREADABLE] += 1
        if len(self.complaints) < _MAX_NAMED_LINES:
            self.complaints.append(f"{place}: {str(cause)[:200].rstrip('.')}.")

    def _read_file(self, file: Path) -> Iterator[Logged]:
        for number, found in enumerate(_LINE.finditer(_text_of(file)), 1):
            if line := found[1].strip().strip("\ufeff\x1a"):
                place = f"{file}, line {number}"
                try:
                    if (logged := self._read_line(line.encode(), place)) is not None:
                        yield logged
                except (ValueError, msgspec.DecodeError, RecursionError) as error:
                    self.reject(place, error)

    def _read_line(self, line: bytes, place: str) -> Logged | None:
        fields = msgspec.json.decode(line, type=dict[str, Raw])
        if {"v", "seq", "hash"} <= fields.keys():
            if (version := msgspec.json.decode(fields["v"], type=int)) > FORMAT_VERSION:
                raise NewerFormatError(version)
            return self._audited(msgspec.json.decode(line, type=_AuditLine), place)
        if "model" in fields and "body" not in fields:
            return Logged(place, line, self._path_for(fields))
        wrapper = msgspec.json.decode(line, type=_Wrapper)
        body = bytes(wrapper.body or wrapper.params)
        if not body or "model" not in (inner := msgspec.json.decode(body, type=dict[str, Raw])):
            raise ValueError("not a request with a `model`")
        path = wrapper.url or (self._path_for(inner) if wrapper.body else _PATHS["messages"])
        return Logged(place, body, path, wrapper.tenant or "", wrapper.headers or {}, _seconds(wrapper.time))

    def _audited(self, line: _AuditLine, place: str) -> Logged | None:
        if line.kind != "call" or line.errand:
            return None
        if line.failed or line.left:
            self.left_out["failed or abandoned"] += 1
            return None
        if line.request is None:
            self.left_out[NO_PROMPT] += 1
            return None
        cost = (line.cost or 0.0) + line.saved_cost
        return Logged(
            place,
            line.request.encode(),
            _PATHS.get(line.api, line.api),
            line.tenant,
            time=_seconds(line.time),
            bypass_reason=line.detail if line.cache == "bypass" else None,
            tokens=line.input_tokens + line.output_tokens + line.saved_tokens,
            output_tokens=line.output_tokens,
            cost=cost or None,
        )

    def _path_for(self, fields: dict[str, Raw]) -> str:
        if self._api is not None:
            return _PATHS[self._api]
        if "messages" in fields:
            return _PATHS["messages" if "system" in fields else "chat"]
        if "input" not in fields:
            raise ValueError("the request has neither `messages` nor `input`")
        embeds = "encoding_format" in fields or b"embed" in bytes(fields["model"]).lower()
        return _PATHS["embeddings" if embeds else "responses"]


def _text_of(file: Path) -> str:
    with file.open("rb") as opened:
        data = opened.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise SetupError(
            f"{file} is over {format_size(MAX_FILE_BYTES)}. Split it, and name the parts in order."
        )
    # A log may be cut off in the middle of a character.
    return data.decode(likely_encoding(data) or "gb18030", "replace")


def _seconds(time: float | datetime | None) -> float | None:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if isinstance(time, datetime) else time
