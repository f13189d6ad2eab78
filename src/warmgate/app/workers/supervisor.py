"""Keeps N workers running. It serves no call itself.

The supervisor owns the listening sockets, so they outlive any worker. Twice a second it tells all workers who
is absent, and they take that worker's connections too.
"""

import asyncio
import itertools
import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec import to_builtins

from warmgate.app.file_watch import FileWatch
from warmgate.app.workers.briefing import PROTOCOL, Briefing, SupervisorOrigin
from warmgate.app.workers.channel import ChannelClosedError
from warmgate.app.workers.models import SharedModels
from warmgate.app.workers.reloading import Reloader
from warmgate.app.workers.reports import Reports
from warmgate.app.workers.worker import BEAT_SECONDS, Worker
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.core.tasks import Tasks
from warmgate.core.units import format_duration
from warmgate.http.shared_port import SharedPort
from warmgate.stores.data_folder import DataFolder

logger = logging.getLogger("warmgate")

_FIRST_DELAY, _LONGEST_DELAY = 0.25, 30.0
_STEADY_LIFE = 60.0  # a worker that lived this long was not in a crash loop
_STARTING_SILENCE = 120.0  # imports keep a new worker from answering
_SAVING_SECONDS = 30.0
_BEATS_PER_COLLECTION = 10  # a worker that dies takes with it what it has counted since the last


class Plan(NamedTuple):
    workers: int
    command: Sequence[str]
    longest_silence: float


class Supervisor:
    def __init__(
        self, plan: Plan, config: Config, origin: SupervisorOrigin, folder: DataFolder, port: SharedPort
    ) -> None:
        self._plan, self._origin, self._folder, self._port = plan, origin, folder, port
        self._workers: dict[int, Worker] = {}
        self._tasks, self._keepers = Tasks(), list[asyncio.Task[None]]()
        self.reloader = Reloader(config, origin, folder, self._workers.values(), self._tasks)
        self._reports, self._models = Reports(plan.workers, self._workers), SharedModels()
        self._model_salt = secrets.token_hex(16)
        self._has_started = self._is_hurried = False
        self._is_stopping = asyncio.Event()

    async def start(self) -> None:
        """Returns once all are ready. Raises the SetupError of the first that fails."""
        self._tasks.spawn(self._keep_beating())
        await self._start_first_time([0])  # it creates the folder's files, and meets most faults, alone
        await self._start_first_time(range(1, self._plan.workers))
        self._has_started = True

    async def stop(self, is_hurried: bool) -> None:
        """Returns when all have ended. It may be cancelled, and called again in a hurry."""
        self._is_hurried = is_hurried
        self._is_stopping.set()
        self._port.close()
        self._beat()
        patience = _SAVING_SECONDS + (0 if is_hurried else self.reloader.config.timeouts.shutdown)
        if self._keepers:
            await asyncio.wait(self._keepers, timeout=patience)

    async def close(self) -> None:
        await self._tasks.close()  # which kills any worker that is left
        await self._models.close()

    async def _start_first_time(self, numbers: Sequence[int]) -> None:
        outcomes = {number: asyncio.Future[str | None]() for number in numbers}
        self._keepers += [self._tasks.spawn(self._keep(*each)) for each in outcomes.items()]
        waiting = set(outcomes.values())
        while waiting:
            done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            if failures := [failure for each in done if (failure := each.result())]:
                raise SetupError(failures[0])

    async def _keep(self, number: int, first_start: asyncio.Future[str | None]) -> None:
        now, delay = asyncio.get_running_loop().time, _FIRST_DELAY
        while not self._is_stopping.is_set():
            began, trouble = now(), await self._run_once(number, first_start)
            if not first_start.done():
                first_start.set_result(trouble)
                return
            if self._is_stopping.is_set():
                return
            delay = _FIRST_DELAY if now() - began >= _STEADY_LIFE else delay
            logger.warning("%s. Starting worker %d again in %g s.", trouble.rstrip("."), number, delay)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_stopping.wait(), delay)
            self._reports.restarts[number] += 1
            delay = min(2 * delay, _LONGEST_DELAY)

    async def _run_once(self, number: int, first_start: asyncio.Future[str | None]) -> str:
        streams, datagrams = self._port.descriptors()
        try:
            lend = list(itertools.chain(*streams, *datagrams))
            self._workers[number] = worker = await Worker.spawn(number, self._plan.command, lend)
        except SetupError as error:
            return str(error)
        worker.channel.handlers |= self._reports.handlers() | {
            "briefing": partial(self._brief, worker),
            "ready": partial(self._admit, worker, first_start),
            "reload": lambda _: self.reloader.reload_to_the_end(),
            "borrow": lambda model: self._models.lend(worker, *model),
            "give_back": partial(self._take_back, worker),
        }
        try:
            ending = await worker.ending()
        finally:
            del self._workers[number]
            self._reports.forget(worker)
            self._models.take_all_from(worker)
        self._beat()
        return worker.failure or f"Worker {number} (process {worker.pid}) {ending}."

    async def _brief(self, worker: Worker, protocol: int) -> object:
        if protocol != PROTOCOL:
            raise SetupError("Another version of Warmgate has been installed. Restart the gateway.")
        if self._is_stopping.is_set():
            raise SetupError("The gateway is stopping.")
        reloader, file = self.reloader, self._origin.path
        worker.snapshot = reloader.snapshot
        return to_builtins(
            Briefing(
                worker.number,
                None if file is None else str(file),
                reloader.first_settings,
                reloader.snapshot,
                *reloader.config.listen,
                str(self._folder.path),
                *self._port.descriptors(),
                self._model_salt,
            )
        )

    async def _admit(self, worker: Worker, first_start: asyncio.Future[str | None], _: None) -> None:
        with suppress(ChannelClosedError):
            await self.reloader.admit(worker)
            if first_start.done():
                logger.info("Worker %d is ready again, as process %d.", worker.number, worker.pid)
                self._beat()
            else:
                first_start.set_result(None)

    async def _take_back(self, worker: Worker, path: str) -> None:
        self._models.take_back(worker, path)

    async def _keep_beating(self) -> None:
        file = self._origin.file
        watch = None if file is None else FileWatch(file, self.reloader.try_reload, self._tasks)
        for beat in itertools.count(1):
            await asyncio.sleep(BEAT_SECONDS)
            for worker in self._workers.values():
                worker.missed_beats += 1
                self._end_if_hung(worker)
            self._beat()
            if self._has_started and not self._is_stopping.is_set():
                if watch is not None and self.reloader.config.watch:
                    watch.check_deadlines(asyncio.get_running_loop().time())
                if beat % _BEATS_PER_COLLECTION == 0:
                    self._tasks.spawn(self._reports.collect_metrics())

    def _end_if_hung(self, worker: Worker) -> None:
        longest = max(self._plan.longest_silence, 0 if worker.is_ready else _STARTING_SILENCE)
        is_in_the_way = self._is_hurried and worker.is_silent and not worker.is_leaving
        if worker.missed_beats * BEAT_SECONDS > longest or is_in_the_way:
            who = f"Worker {worker.number} (process {worker.pid})"
            worker.kill(f"{who} did not answer for {format_duration(longest)}, and was killed.")

    def _beat(self) -> None:
        present = {number for number, worker in self._workers.items() if worker.state == "ready"}
        absent = sorted(set(range(self._plan.workers)) - present) if self._has_started else []
        for worker in self._workers.values():
            worker.channel.tell("beat", {"absent": absent, "loading": self._models.loading()})
            if self._is_stopping.is_set():  # again each time, since a new worker does not listen at once
                worker.channel.tell("stop", self._is_hurried)
