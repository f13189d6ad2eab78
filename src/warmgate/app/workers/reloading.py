"""Keeps all workers on one configuration: a reload that any of them refuses is taken back from the others."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress

from msgspec import to_builtins

from warmgate.app.workers.briefing import Snapshot, SupervisorOrigin
from warmgate.app.workers.channel import ChannelClosedError
from warmgate.app.workers.worker import BEAT_SECONDS, Worker
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.core.tasks import Tasks
from warmgate.stores.data_folder import DataFolder

logger = logging.getLogger("warmgate")


class Reloader:
    def __init__(
        self,
        config: Config,
        origin: SupervisorOrigin,
        folder: DataFolder,
        workers: Collection[Worker],
        tasks: Tasks,
    ) -> None:
        self._origin, self._folder, self._workers, self._tasks = origin, folder, workers, tasks
        self.config, self.snapshot = config, self._snapshot_of(config)
        self.first_settings = self.snapshot.settings
        self._one_at_a_time = asyncio.Lock()

    async def admit(self, worker: Worker) -> None:
        """It takes no call before this returns. Raises SetupError."""
        while True:
            async with self._one_at_a_time:
                if worker.snapshot is self.snapshot:
                    worker.is_ready = True
                    return
                worker.snapshot = self.snapshot
            await worker.channel.ask("configure", to_builtins(worker.snapshot))

    async def reload(self) -> list[str]:
        """Returns the changed keys that need a restart. Raises SetupError, and then nothing has changed."""
        async with self._one_at_a_time:
            try:
                config, snapshot, needs_restart = await asyncio.to_thread(self._read)
            except SetupError as error:
                logger.error("The new configuration is rejected, and the old one stays. %s", error)
                raise
            workers = [each for each in self._workers if each.is_ready]
            if refusals := await self._offer(snapshot, workers):  # they have logged why
                others = [each for each in workers if each not in refusals]
                for worker, cause in (await self._offer(self.snapshot, others)).items():
                    worker.kill(cause)
                raise SetupError(next(iter(refusals.values())))
            self.config, self.snapshot = config, snapshot
            if needs_restart:
                logger.warning("These changes need a restart: %s.", ", ".join(needs_restart))
            return needs_restart

    async def reload_to_the_end(self) -> list[str]:
        """In a task of its own, so that the death of the worker that asked does not leave it half done."""
        outcome = asyncio.Future[list[str] | SetupError]()

        async def reload() -> None:
            result: list[str] | SetupError = SetupError("The reload failed; the log has the cause.")
            try:
                result = await self.reload()
            except SetupError as error:
                result = error
            finally:
                outcome.set_result(result)

        self._tasks.spawn(reload())
        if isinstance(result := await asyncio.shield(outcome), SetupError):
            raise result
        return result

    async def try_reload(self) -> None:
        with suppress(SetupError):  # it has been logged
            await self.reload()

    def _read(self) -> tuple[Config, Snapshot, list[str]]:
        config, needs_restart = self._origin.read_again(self.config)
        return config, self._snapshot_of(config), needs_restart

    def _snapshot_of(self, config: Config) -> Snapshot:
        admin_key = config.admin_key or self._folder.ensure_admin_key()
        return Snapshot(self._origin.last_read, admin_key, config.allow_open)

    async def _offer(self, snapshot: Snapshot, workers: Collection[Worker]) -> dict[Worker, str]:
        """Returns the refusals. It waits while a model loads, but not for a worker that is silent."""
        refusals: dict[Worker, str] = {}
        is_decided = False

        async def offer(worker: Worker) -> None:
            try:
                await worker.channel.ask("configure", to_builtins(snapshot))
            except ChannelClosedError:
                return  # its successor is briefed
            except SetupError as error:
                if is_decided:
                    worker.kill(str(error))
                refusals[worker] = str(error)

        asked = {worker: self._tasks.spawn(offer(worker)) for worker in workers}
        while waiting := [task for worker, task in asked.items() if not (task.done() or worker.is_silent)]:
            await asyncio.wait(waiting, timeout=BEAT_SECONDS)
        is_decided = True
        return dict(refusals)
