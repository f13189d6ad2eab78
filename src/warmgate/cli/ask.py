"""`warmgate ask`."""

import http.client
import json
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from warmgate.cli.ask_files import citations_in, print_sources, with_files
from warmgate.cli.client import Client, error_message, printable, tenant_client
from warmgate.cli.statuses import READER_LEFT
from warmgate.core.errors import SetupError
from warmgate.core.text_files import decode_text, read_text_file
from warmgate.core.units import MB
from warmgate.dialects.sse import Framer, event_data

_TALKING_APIS = ("chat", "messages", "responses")
_MESSAGES_MAX_TOKENS = 4096
_LARGEST_SCHEMA = 1 * MB


def run(arguments: Namespace) -> int:
    if arguments.max_tokens is not None and arguments.max_tokens < 1:
        raise SetupError("--max-tokens must be at least 1.")
    client = tenant_client(arguments)
    model, api = _choose_model(client, arguments.model)
    question = with_files(api, arguments.file, _question(arguments.question))
    path, body = _request(api, question, arguments.max_tokens)
    headers = {"cache-control": "no-cache"} if arguments.fresh else {}
    if arguments.schema is not None:
        body |= _format(api, _read_schema(arguments.schema))
        headers["x-warmgate-json-stream"] = "live" if arguments.live else "held"
    elif arguments.live:
        raise SetupError("--live goes with --schema.")
    citations: list[dict[str, Any]] = []
    started, first_text = time.perf_counter(), None
    with client.open("POST", path, {"model": model, "stream": True, **body}, headers) as reply:
        try:
            for text in _answer(reply, citations):
                first_text = first_text or time.perf_counter() - started
                _show(printable(text))
        finally:
            _show("\n")
        status = reply.getheader("cache-status", "").removeprefix("warmgate; ")
        checks = _checks(reply)
    print_sources(citations)
    total = time.perf_counter() - started
    times = f"first token {_duration(first_text or total)}, total {_duration(total)}"
    print(f"[{printable(model)} | cache: {status} | {checks}{times}]", file=sys.stderr)
    return 0


def _show(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:  # the client would take it for a fault of its own connection
        raise SystemExit(READER_LEFT) from None


def _question(words: list[str]) -> str:
    try:
        question = decode_text(sys.stdin.buffer.read()) if words == ["-"] else " ".join(words)
    except ValueError as error:
        raise SetupError(f"Cannot read the question: {error}") from None
    if not question.strip():
        raise SetupError("The question is empty.")
    return question


def _choose_model(client: Client, name: str | None) -> tuple[str, str]:
    models = (
        [client.json("GET", f"/v1/models/{quote(name)}")]
        if name
        else client.json("GET", "/v1/models")["data"]
    )
    for model in models:
        for api in _TALKING_APIS:
            if api in model.get("apis", _TALKING_APIS):
                return model["id"], api
    raise SetupError("The gateway lists no model that answers questions; name one with --model.")


def _request(api: str, question: object, max_tokens: int | None) -> tuple[str, dict[str, object]]:
    messages = [{"role": "user", "content": question}]
    if api == "messages":
        return "/v1/messages", {"messages": messages, "max_tokens": max_tokens or _MESSAGES_MAX_TOKENS}
    if api == "responses":
        return "/v1/responses", {
            "input": question if isinstance(question, str) else messages,
            **({"max_output_tokens": max_tokens} if max_tokens else {}),
        }
    return "/v1/chat/completions", {
        "messages": messages,
        **({"max_tokens": max_tokens} if max_tokens else {}),
    }


def _read_schema(path: Path) -> object:
    """A name that is no file here is one of the gateway's named schemas."""
    if not (path.suffix or path.exists()):
        return {"$ref": path.as_posix()}
    text = read_text_file(path, _LARGEST_SCHEMA)
    try:
        return yaml.safe_load(text) if path.suffix.lower() in (".yaml", ".yml") else json.loads(text)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise SetupError(f"Cannot read {path}: {error}") from None


def _format(api: str, schema: object) -> dict[str, object]:
    if api == "messages":
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
    if api == "responses":
        return {"text": {"format": {"type": "json_schema", "name": "answer", "schema": schema}}}
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}


def _checks(reply: http.client.HTTPResponse) -> str:
    if (outcome := reply.getheader("x-warmgate-json")) is None:
        return ""
    details = ((name, reply.getheader(f"x-warmgate-json-{name}")) for name in ("way", "attempts", "mended"))
    return "; ".join([f"json: {outcome}", *(f"{name}={value}" for name, value in details if value)]) + " | "


def _answer(reply: http.client.HTTPResponse, citations: list[dict[str, Any]]) -> Iterator[str]:
    framer = Framer()
    while chunk := reply.read1():
        for data in event_data(framer.feed(chunk)):
            if data.startswith(b"{"):
                event = json.loads(data)
                if event.get("error") or event.get("type") in ("error", "response.failed"):
                    raise SetupError(error_message(data))
                citations += citations_in(event)
                if text := _text_of(event):
                    yield text


def _text_of(event: dict[str, Any]) -> str | None:
    if event.get("type") == "response.output_text.delta":
        return str(event["delta"])
    if event.get("type") == "content_block_delta":
        return str(event["delta"].get("text", ""))
    content = ((event.get("choices") or [{}])[0].get("delta") or {}).get("content")
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"
