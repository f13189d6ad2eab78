"""The user's own requests: JSON lines, one JSON document, or a prompt a line."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from warmgate.cli.loading.workload import Workload
from warmgate.core.errors import SetupError
from warmgate.core.text_files import read_text_file
from warmgate.core.units import MB
from warmgate.structured.schemas.faults import SchemaError

MAX_FILE_BYTES = 64 * MB
MAX_ENTRIES = 100_000
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx")
_OPENS_LIKE_JSON = re.compile(r'(\[\s*)?\{\s*"')


def add_requests_in(file: Path, workload: Workload, kinds: Sequence[str], max_tokens: int) -> None:
    if file.suffix.lower() in _TABLE_SUFFIXES:
        raise SetupError(f"{file}: tables are not read. Save it as .jsonl, or as .txt with a prompt a line.")
    entries = _entries(file)
    if not entries:
        raise SetupError(f"{file} holds no request.")
    for place, entry in entries:
        try:
            request = _unwrapped(entry)
            if isinstance(request, str):
                workload.add_prompt(request, kinds, max_tokens)
            else:
                workload.add_request(request)
        except (ValueError, SchemaError) as error:
            raise SetupError(f"{file}, {place}: {error}") from None


def _entries(file: Path) -> list[tuple[str, object]]:
    text = read_text_file(file, MAX_FILE_BYTES).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    # Not `splitlines`, which also splits at characters that JSON allows inside a string.
    stripped = (line.strip("\ufeff").strip() for line in text.split("\n"))
    lines = [(f"line {number}", line) for number, line in enumerate(stripped, 1) if line]
    if file.suffix.lower() not in _JSON_SUFFIXES and not _OPENS_LIKE_JSON.match(text.lstrip()):
        return list(_within_limit(lines, file))
    with suppress(msgspec.DecodeError, RecursionError):
        if isinstance(whole := msgspec.json.decode(text), list):
            return [(f"item {number}", each) for number, each in enumerate(_within_limit(whole, file), 1)]
        return [(lines[0][0], whole)]
    return [(place, _decoded(line, f"{file}, {place}")) for place, line in _within_limit(lines, file)]


def _within_limit(entries: list[tuple[str, str]], file: Path) -> list[tuple[str, str]]:
    if len(entries) > MAX_ENTRIES:
        raise SetupError(f"{file} holds over {MAX_ENTRIES:,} requests.")
    return entries


def _decoded(line: str, place: str) -> object:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SetupError(f"{place}: {error}. Each line holds one request.") from None


def _unwrapped(entry: object) -> str | dict[str, object]:
    """A prompt, or a chat request. OpenAI's batch files hold theirs under `body`."""
    if isinstance(entry, dict) and "messages" not in entry:
        if not str(entry.get("url") or "/chat/completions").endswith("/chat/completions"):
            raise ValueError("only chat completions can be sent")
        entry = entry.get("body", entry.get("prompt"))
    if isinstance(entry, str) and entry.strip():
        return entry
    if isinstance(entry, dict):
        messages = entry.get("messages")
        if isinstance(messages, list) and messages and all(isinstance(each, dict) for each in messages):
            if not isinstance(entry.get("stream"), bool | None):
                raise ValueError("`stream` must be true or false, without quotes")
            return entry
    raise ValueError("expected a chat request with a list of `messages`, or a `prompt`")
