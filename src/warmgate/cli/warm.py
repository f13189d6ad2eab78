"""`warmgate cache warm`."""

import json
import sys
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType
from typing import Any

from warmgate.cli.client import Client, RefusedError, printable
from warmgate.core.errors import SetupError
from warmgate.core.text_files import read_text_file
from warmgate.core.units import MB

MAX_FILE_BYTES = 256 * MB
MAX_PARALLEL = 64
URLS = MappingProxyType(
    {
        "chat": "/v1/chat/completions",
        "responses": "/v1/responses",
        "messages": "/v1/messages",
        "embeddings": "/v1/embeddings",
    }
)


def warm(client: Client, arguments: Namespace) -> int:
    if not 1 <= arguments.parallel <= MAX_PARALLEL:
        raise SetupError(f"--parallel must be from 1 to {MAX_PARALLEL}.")
    # The whole file is checked first, so that a mistake in it costs nothing.
    calls = _read_calls(arguments)

    def send(number: int) -> str:
        try:
            result = client.json("POST", "/admin/cache/warm", calls[number])
        except RefusedError as error:
            if error.status == 401:
                raise
            result = {"error": str(error)}
        if result["error"] is not None:
            sys.stderr.write(f"{arguments.file}, line {number}: {printable(result['error'])}\n")
            return "failed"
        return (
            "asked"
            if "fwd=" in result["cache_status"] and "collapsed" not in result["cache_status"]
            else "known"
        )

    pool = ThreadPoolExecutor(arguments.parallel)
    try:
        counts = Counter(pool.map(send, calls))
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{counts['asked']} asked upstream, {counts['known']} already cached, {counts['failed']} failed.")
    return 1 if counts["failed"] else 0


def _read_calls(arguments: Namespace) -> dict[int, dict[str, object]]:
    file, calls = arguments.file, {}
    headers = {name.strip(): value for name, _, value in (each.partition(":") for each in arguments.header)}
    defaults = {"tenant": arguments.tenant, "headers": headers}
    # Not `splitlines`, which also splits at characters that JSON allows inside a string.
    lines = read_text_file(file, MAX_FILE_BYTES).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, written in enumerate(lines, 1):
        if line := written.strip().strip("\ufeff\x1a"):
            try:
                calls[number] = defaults | _call(json.loads(line), arguments.api)
            except (ValueError, RecursionError) as error:
                problem = f"not JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else error
                raise SetupError(f"{file}, line {number}: {problem}. Each line holds one request.") from None
    if not calls:
        raise SetupError(f"{file} holds no request.")
    return calls


def _call(line: Any, api: str | None) -> dict[str, object]:
    """A line is a request's body, or has one under `body`, as in OpenAI's batch files."""
    wrapper = line if isinstance(line, dict) and "body" in line else {"body": line}
    body = wrapper["body"]
    if not isinstance(body, dict) or "model" not in body:
        raise ValueError("not a request with a `model`")
    url = wrapper.get("url") or URLS.get(api or ("chat" if "messages" in body else ""))
    if url is None:
        raise ValueError("the request has no `messages`; name its API with --api")
    return {"url": url, "body": body} | {
        name: wrapper[name] for name in ("tenant", "headers") if name in wrapper
    }
