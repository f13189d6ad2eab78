"""A server that answers model calls, and how to address it."""

import re
from urllib.parse import quote, urlsplit

from warmgate.core.config.schema import UpstreamConfig
from warmgate.core.transport import Receiver, Transfer, Transport
from warmgate.routing.completion import provider_of

_ANTHROPIC_VERSION = b"anthropic-version: 2023-06-01\r\n"
_LISTS = ("anthropic-beta", "openai-beta")


def header_text(name: str) -> bytes:
    """An operator's name for something, made safe for a header."""
    return quote(name, safe="/:@ ").encode()


class Upstream:
    def __init__(self, name: str, config: UpstreamConfig, transport: Transport) -> None:
        self.name = name
        self.config = config
        self.provider = provider_of(config)
        self.apis = config.apis or ()
        self._transport = transport
        url = urlsplit(config.url or "")
        self._query = url.query.encode()
        self._base = url.path.rstrip("/").encode()
        self._headers = self._own_headers(messages=False)
        # Anthropic's base URLs are written without /v1, and OpenAI's with it.
        self._messages_base = self._base.removesuffix(b"/v1") + b"/v1"
        self._messages_headers = self._own_headers(messages=True)
        # Sent twice, a header would be refused, or the caller's might win over the operator's.
        fixed = [re.escape(name.encode()) for name in config.headers if name not in _LISTS]
        self._overruled = re.compile(rb"(?m)^(?:%b):.*\n" % b"|".join(fixed)) if fixed else None

    def send(
        self,
        api: str,
        method: bytes,
        path: bytes,
        query: bytes,
        headers: bytes,
        body: bytes,
        receiver: Receiver,
    ) -> Transfer:
        if query or self._query:
            path += b"?" + b"&".join(filter(None, (query, self._query)))
        if self._overruled is not None:
            headers = self._overruled.sub(b"", headers)
        if api != "messages":
            return self._transport.send(method, self._base + path, self._headers + headers, body, receiver)
        headers = self._messages_headers + headers
        if headers.find(b"\nanthropic-version:") < 0:
            headers += _ANTHROPIC_VERSION
        return self._transport.send(method, self._messages_base + path, headers, body, receiver)

    def get(self, path: str | None, receiver: Receiver) -> Transfer:
        """Ask for a path on its server or, given none, for its list of models."""
        if path is None:
            return self.send(self.apis[0], b"GET", b"/models", b"", b"", b"", receiver)
        return self._transport.send(b"GET", path.encode(), self._headers, b"", receiver)

    async def close(self) -> None:
        await self._transport.close()

    def _own_headers(self, *, messages: bool) -> bytes:
        headers = {"user-agent": "warmgate", "content-type": "application/json", "accept-encoding": "gzip"}
        if (key := self.config.api_key) is not None:
            if self.provider.bearer_key or not messages:
                headers["authorization"] = f"Bearer {key}"
            if messages:
                headers["x-api-key"] = key
        return "".join(
            f"{name}: {value}\r\n" for name, value in (headers | self.config.headers).items()
        ).encode()
