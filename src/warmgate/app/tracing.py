"""Turns the export of traces on and off, as the configuration says."""

import asyncio
import logging
from collections.abc import Sequence
from importlib.util import find_spec

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.app.lasting import Lasting
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.telemetry.traces.exporter import Exporter

logger = logging.getLogger("warmgate")

_MISSING_EXTRA = "Tracing needs the `otel` extra. Install it with: pip install 'warmgate[otel]'"
_PATIENCE_SECONDS = 2.0


class Tracing:
    def __init__(self, lasting: Lasting) -> None:
        self._recorder = lasting.recorder
        self._exporter: Exporter | None = None

    async def open(self, config: Config) -> None:
        check_tracing(config)

    def configure(self, config: Config) -> Sequence[Route]:
        if problem := _problem_with(config):
            logger.error("Tracing stays as it was. %s", problem)
        elif config.tracing.endpoint is not None:
            self._exporter = self._exporter or Exporter(config.tracing)
            self._exporter.config = config.tracing
            self._recorder.subscribe(self._exporter)
            self._recorder.trace_share = config.tracing.sample
        elif self._exporter is not None:
            self._recorder.trace_share = None
            self._recorder.unsubscribe(self._exporter)
            self._exporter.stop(0)
            self._exporter = None
        return [Route("/admin/tracing", self._status)]

    async def close(self) -> None:
        if self._exporter is not None:
            await asyncio.to_thread(self._exporter.stop, _PATIENCE_SECONDS)

    async def _status(self, request: Request) -> Response:
        self._recorder.flush()
        return JSONResponse({"state": "off"} if self._exporter is None else self._exporter.report())


def check_tracing(config: Config) -> None:
    """Raises SetupError."""
    if problem := _problem_with(config):
        raise SetupError(problem)


def _problem_with(config: Config) -> str | None:
    if config.tracing.endpoint is None:
        return None
    if not (find_spec("opentelemetry") and find_spec("opentelemetry.proto")):
        return _MISSING_EXTRA
    if (ca_file := config.tracing.ca_file) is not None and not ca_file.is_file():
        return f"tracing.ca_file: there is no file {ca_file}."
    return None
