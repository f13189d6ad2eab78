"""Sets up the audit log and the daily totals of usage, and keeps them in line with the configuration."""

import asyncio
import errno
import logging
from collections.abc import Sequence
from typing import Protocol

from starlette.routing import Route

from warmgate.api.audited import AuditRoute
from warmgate.api.usage_admin import usage_route
from warmgate.app.lasting import Lasting
from warmgate.core.config.audit import AuditConfig
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.usage import UsageStorage
from warmgate.stores.usage_store import FILE_NAME, LocalUsage, UsageStore
from warmgate.stores.versioned import opening_at_start
from warmgate.telemetry.audit.chain import FOLDER_NAME, NewerFormatError
from warmgate.telemetry.audit.folder import LogFolder
from warmgate.telemetry.audit.log import Place
from warmgate.telemetry.audit.writer import AuditWriter
from warmgate.telemetry.usage_ledger import UsageLedger

logger = logging.getLogger("warmgate")

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT)


class Audit:
    def __init__(self, lasting: Lasting) -> None:
        self._recorder, self._sweeper, cluster = lasting.recorder, lasting.sweeper, lasting.cluster
        self._storage: _Storage
        if cluster is not None and cluster.postgres is not None:
            from warmgate.app.audit_postgres import InPostgres

            self._storage = InPostgres(cluster.postgres, cluster.node)
        else:
            self._storage = _InFolder(lasting.folder, cluster.worker if cluster else None)
        # A report has the other processes' calls only once they are written.
        write_every = 5.0 if cluster is None else 1.0
        self._usage = UsageLedger(
            self._storage.usage(), AuditConfig().usage_days, lasting.sweeper.clock, write_every
        )
        self._writer: AuditWriter | None = None  # once the log has been on

    async def open(self, config: Config) -> None:
        """A full disk is no reason not to serve."""
        await self._storage.prepare(config.audit)
        if config.audit.log:
            writer = self._new_writer(config.audit)
            try:
                await asyncio.to_thread(writer.open)
            except (OSError, NewerFormatError) as error:
                if getattr(error, "errno", None) not in _DISK_IS_FULL:
                    cause = getattr(error, "strerror", None) or error
                    raise SetupError(f"Cannot keep the audit log in {writer.place}: {cause}.") from None
            self._writer = writer
            writer.start()
        self._sweeper.watched.add(self._usage)

    def configure(self, config: Config) -> Sequence[Route]:
        self._usage.kept_days = config.audit.usage_days
        (self._recorder.subscribe if config.audit.usage else self._recorder.unsubscribe)(self._usage)
        if config.tracing.endpoint is None:  # an audit record has a trace id all the same
            self._recorder.trace_share = 0.0 if config.audit.log else None
        return [usage_route(self._usage, self._recorder.flush), *self._configure_log(config.audit)]

    async def close(self) -> None:
        self._sweeper.watched.discard(self._usage)
        self._recorder.unsubscribe(self._usage)
        await self._usage.close()
        if self._writer is not None:
            self._recorder.unsubscribe(self._writer)
            await asyncio.to_thread(self._writer.close)

    def _configure_log(self, config: AuditConfig) -> list[Route]:
        if self._writer is None and config.log:
            self._writer = self._new_writer(config)
            self._writer.start()
        if (writer := self._writer) is None or not (config.log or writer.config.log):
            return []
        if str(self._storage.place(config)) != str(writer.place) and config.log:
            logger.warning("The audit log stays in %s until a restart.", writer.place)
        writer.configure(config)
        (self._recorder.subscribe if config.log else self._recorder.unsubscribe)(writer)
        writer.note("configured", log=config.log, prompts=config.prompts, keep_files=config.keep_files)
        return [AuditRoute(writer, self._recorder.flush)] if config.log else []

    def _new_writer(self, config: AuditConfig) -> AuditWriter:
        return AuditWriter(self._storage.place(config), config, self._sweeper.clock.wall)


class _Storage(Protocol):
    async def prepare(self, config: AuditConfig) -> None:
        """Raises SetupError."""

    def usage(self) -> UsageStorage: ...

    def place(self, config: AuditConfig) -> Place: ...


class _InFolder:
    def __init__(self, folder: DataFolder, worker: int | None) -> None:
        self._folder, self._worker = folder, worker

    async def prepare(self, config: AuditConfig) -> None:
        if config.usage and (file := self._folder.path / FILE_NAME).exists():
            with opening_at_start(file, lambda error: logger.error("Cannot open %s: %s.", file, error)):
                await asyncio.to_thread(lambda: UsageStore(self._folder.private_file(FILE_NAME)).close())

    def usage(self) -> UsageStorage:
        return LocalUsage(lambda: self._folder.private_file(FILE_NAME))

    def place(self, config: AuditConfig) -> Place:
        return LogFolder(config.folder or self._folder.path / FOLDER_NAME, self._worker)
