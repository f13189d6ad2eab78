"""What a worker's gateway gets from its supervisor."""

import asyncio
from collections.abc import Collection
from typing import Any
from weakref import WeakSet

from warmgate.app.workers.channel import Channel, ChannelClosedError, Handler
from warmgate.app.workers.models import BorrowedModel
from warmgate.core.errors import ApiError
from warmgate.engines.kinds import Kind
from warmgate.engines.local import LocalModel
from warmgate.http.shared_port import PortShare

_PATIENCE_SECONDS = 8.0  # under the ten that Prometheus allows a scrape


class SupervisorLink:
    def __init__(self, channel: Channel, port: PortShare, model_salt: str) -> None:
        self.port = port
        self._channel, self._model_salt = channel, model_salt
        self._models: WeakSet[BorrowedModel] = WeakSet()

    def offer(self, topic: str, report: Handler) -> None:
        """This worker's part of what `gather` gives."""
        self._channel.handlers[topic] = report

    async def gather(self, topic: str, question: object = None) -> Any:
        """The reports of all workers, made into one. Raises ApiError."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._channel.ask(topic, question)
        except (TimeoutError, ChannelClosedError):
            raise _no_supervisor() from None

    async def reload(self) -> list[str]:
        """Of every worker. Raises SetupError or ApiError."""
        try:
            return list(await self._channel.ask("reload"))
        except ChannelClosedError:
            raise _no_supervisor() from None

    def local_model(self, source: str, kind: Kind) -> LocalModel:
        self._models.add(model := BorrowedModel(source, kind, self._channel, self._model_salt))
        return model

    def note_loading(self, socket_paths: Collection[str]) -> None:
        for model in self._models:
            model.ready = model.is_borrowed and model.socket_path not in socket_paths


def _no_supervisor() -> ApiError:
    return ApiError(503, "supervisor_unavailable", "The workers' supervisor does not answer.")
