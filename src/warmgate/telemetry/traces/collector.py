"""Posts spans to a collector, by OTLP over HTTP. It blocks."""

import gzip
import ssl
import urllib.request
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import urlsplit

from warmgate.core.addresses import is_loopback
from warmgate.core.config.tracing import TracingConfig
from warmgate.core.units import KB
from warmgate.telemetry.traces.otlp import rejected_spans

_PASSING_STATUSES = (429, 502, 503, 504)
_MAX_REPLY = 64 * KB


class Failure(NamedTuple):
    cause: str
    may_pass: bool


class Collector:
    def __init__(self, config: TracingConfig) -> None:
        self.config = config
        parts = urlsplit(config.endpoint or "")
        self._url = (parts if parts.path.strip("/") else parts._replace(path="/v1/traces")).geturl()
        self._is_secure, self._is_local = parts.scheme == "https", is_loopback(parts.hostname or "")
        self._opener: urllib.request.OpenerDirector | None = None

    def post(self, message: bytes) -> Failure | None:
        headers = {
            "user-agent": "warmgate",
            **self.config.headers,
            "content-type": "application/x-protobuf",
            "content-encoding": "gzip",
        }
        request = urllib.request.Request(self._url, gzip.compress(message, 1), headers)
        try:
            self._opener = self._opener or self._new_opener()
            with self._opener.open(request, timeout=self.config.timeout) as reply:
                status, body = reply.status, reply.read(_MAX_REPLY)
        except HTTPException:
            return Failure("its reply is not HTTP; the endpoint must be OTLP over HTTP, and not gRPC", True)
        except OSError as error:
            cause = getattr(error, "reason", None)
            return Failure(str(cause if isinstance(cause, OSError) else error), True)
        if not 200 <= status < 300:
            return Failure(f"it answered {status}", status in _PASSING_STATUSES)
        return Failure(f"it rejected {count:,} spans", False) if (count := rejected_spans(body)) else None

    def _new_opener(self) -> urllib.request.OpenerDirector:
        """It follows no redirect, which would take the headers elsewhere."""
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.UnknownHandler())
        if not self._is_local:
            opener.add_handler(urllib.request.ProxyHandler())
        if self._is_secure:
            context = ssl.create_default_context(cafile=self.config.ca_file)
            opener.add_handler(urllib.request.HTTPSHandler(context=context))
        return opener
