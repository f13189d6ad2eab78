"""Keeps the audit log and the totals of usage in PostgreSQL."""

import asyncio
import logging

from warmgate.core.config.audit import AuditConfig
from warmgate.stores.postgres import audit, usage
from warmgate.stores.postgres.database import Database
from warmgate.stores.usage import UsageStorage
from warmgate.telemetry.audit.log import Place
from warmgate.telemetry.audit.log_table import LogTable

logger = logging.getLogger("warmgate")


class InPostgres:
    def __init__(self, database: Database, node: str) -> None:
        self._database, self._node = database, node

    async def prepare(self, config: AuditConfig) -> None:
        """Both sets of tables are made, since a reload can turn either on."""
        await self._database.migrate(usage.PART, usage.STEPS)
        await self._database.migrate(audit.PART, audit.STEPS)
        if config.log and config.folder is not None:
            logger.warning("The audit log is kept in PostgreSQL, and not in `audit.folder`.")

    def usage(self) -> UsageStorage:
        return usage.SharedUsage(self._database, self._node)

    def place(self, config: AuditConfig) -> Place:
        return LogTable(audit.AuditTables(self._database), self._node, asyncio.get_running_loop())
