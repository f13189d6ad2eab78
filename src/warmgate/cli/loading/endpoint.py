"""One request to the endpoint under load, and how it went."""

import asyncio
import re
import ssl
from collections.abc import Mapping
from time import perf_counter
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
import msgspec

from warmgate.cli.client import printable
from warmgate.cli.loading.replies import Answer, BadReplyError, complaint_in
from warmgate.cli.loading.workload import Call
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.units import MB, format_size
from warmgate.http.proxies import proxy_for

MAX_REPLY_BYTES = 16 * MB
TIMED_OUT, NO_CONNECTION = "timed out", "no connection"
_CHAT = "/chat/completions"
_HIT = re.compile(r";\s*hit\b")
_SHORTEST_SECRET = 8
_LONGEST_SHOWN = 300


class Outcome(NamedTuple):
    """Times are in seconds, from when the request was due."""

    kind: str
    due: float
    lateness: float
    latency: float
    first_token: float | None = None
    error: str | None = None
    detail: str = ""
    was_cached: bool = False


class _Listed(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Listed]


def route_url(url: str, route: str = _CHAT) -> str:
    """`url` is a host, a base URL, or the chat route itself."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    base = path.removesuffix(_CHAT) if path else "/v1"
    return parts._replace(path=base + route, fragment="").geturl()


class Endpoint:
    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        tls: ssl.SSLContext,
        timeout: float,
        environ: Mapping[str, str],
    ) -> None:
        self._url, self._timeout = route_url(url), timeout
        self._models_url = route_url(url, "/models")
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        self._proxy = proxy_for(parts.scheme, parts.hostname or "", port, environ)
        words = [*" ".join(headers.values()).split(), *re.findall(r"=([^&]+)", parts.query)]
        self._secrets = [word for word in words if len(word) >= _SHORTEST_SECRET]
        # No limit on connections: waiting for a free one would slow the arrivals down.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls),
            headers={"content-type": "application/json", **headers},
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def first_model(self) -> str:
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._session.get(self._models_url, proxy=self._proxy, allow_redirects=False) as response,
            ):
                body = await _whole_body(response)
            models = msgspec.json.decode(body, type=_Listing).data
            if names := [each.id for each in models if "embed" not in each.id and "*" not in each.id]:
                return names[0]
            problem = "it lists no chat model"
        except BadReplyError as error:
            problem = f"{error.cause}: {error.detail}"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            problem = str(error) or TIMED_OUT
        raise SetupError(f"Cannot choose a model ({self._shown(problem)}). Name one with --model.")

    async def send(self, call: Call, due: float) -> Outcome:
        lateness = perf_counter() - due
        answer, first_token, was_cached = Answer(call.schema), None, False
        error, detail = None, ""
        try:
            async with (
                asyncio.timeout(self._timeout - lateness),
                self._session.post(
                    self._url, data=call.body, proxy=self._proxy, allow_redirects=False
                ) as response,
            ):
                was_cached = _HIT.search(response.headers.get("cache-status", "")) is not None
                if call.is_streamed and response.status == 200:
                    if response.content_type == "application/json":
                        raise BadReplyError("not a stream", complaint_in(await _whole_body(response)))
                    async for chunk in response.content.iter_any():
                        _check_size(response)
                        answer.take_chunk(chunk)
                        if first_token is None and answer.has_begun:
                            first_token = perf_counter() - due
                    answer.end_stream()
                else:
                    answer.take_whole(await _whole_body(response))
        except BadReplyError as bad:
            error, detail = bad.cause, bad.detail
        except TimeoutError:
            error = TIMED_OUT
        except aiohttp.ClientConnectorError as failure:
            error, detail = NO_CONNECTION, str(failure)
        except aiohttp.ClientPayloadError:
            error, detail = "cut short", "the connection closed inside the reply"
        except (aiohttp.ClientError, OSError, ApiError) as failure:
            error, detail = "connection lost", str(failure)
        latency = perf_counter() - due
        if error == TIMED_OUT and call.is_streamed and first_token is None:
            first_token = latency
        return Outcome(call.kind, due, lateness, latency, first_token, error, self._shown(detail), was_cached)

    def _shown(self, detail: str) -> str:
        """Servers quote a key that they refuse, and reports get passed around."""
        if not detail:
            return detail
        for secret in self._secrets:
            detail = detail.replace(secret, "***")
        return " ".join(printable(detail[:_LONGEST_SHOWN]).split())


async def _whole_body(response: aiohttp.ClientResponse) -> bytes:
    chunks = []
    async for chunk in response.content.iter_any():
        _check_size(response)
        chunks.append(chunk)
    if response.status != 200:
        raise BadReplyError(f"HTTP {response.status}", complaint_in(b"".join(chunks)))
    return b"".join(chunks)


def _check_size(response: aiohttp.ClientResponse) -> None:
    if response.content.total_bytes > MAX_REPLY_BYTES:
        raise BadReplyError("too large", f"the reply is over {format_size(MAX_REPLY_BYTES)}")
