"""`warmgate cache warm`."""

import sys
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import msgspec
from msgspec import Raw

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
            result = client.json("POST", "/admin/cache/warm", msgspec.json.encode(calls[number]))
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
                calls[number] = defaults | _call(line.encode(), arguments.api)
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                raise SetupError(f"{file}, line {number}: {error}. Each line holds one request.") from None
    if not calls:
        raise SetupError(f"{file} holds no request.")
    return calls


class _Wrapper(msgspec.Struct, forbid_unknown_fields=True):
    """A line that holds its request under `body`, as in OpenAI's batch files."""

    body: Raw
    url: str | None = None
    tenant: str | None = None
    headers: dict[str, str] | None = None
    custom_id: object = None
    method: str = "POST"


def _call(line: bytes, api: str | None) -> dict[str, object]:
    """The body stays as it was written, since its spelling counts in the key."""
    is_wrapped = "body" in msgspec.json.decode(line, type=dict[str, Raw])
    wrapper = msgspec.json.decode(line, type=_Wrapper) if is_wrapped else _Wrapper(Raw(line))
    fields = msgspec.json.decode(wrapper.body, type=dict[str, Raw])
    if "model" not in fields:
        raise ValueError("not a request with a `model`")
    url = wrapper.url or URLS.get(api or ("chat" if "messages" in fields else ""))
    if url is None:
        raise ValueError("the request has no `messages`; name its API with --api")
    own = {"tenant": wrapper.tenant, "headers": wrapper.headers}
    return {"url": url, "body": wrapper.body} | {
        name: value for name, value in own.items() if value is not None
    }
