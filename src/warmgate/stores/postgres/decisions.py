"""Routing's decisions as one row in PostgreSQL."""

import logging

from warmgate.stores.decisions import Known, NewerFormatError, amended
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.errors import PostgresError

logger = logging.getLogger("warmgate")

_SECONDS = 3.0
_FORMATS = (
    "CREATE TABLE routing_decisions (body bytea NOT NULL); INSERT INTO routing_decisions VALUES ('')",
)
_READ = "SELECT body FROM routing_decisions"


class DecisionTable:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._has_complained = False

    async def open(self) -> None:
        """Raises SetupError."""
        await self._database.migrate("routing", _FORMATS)

    async def exchange(self, known: Known) -> Known | None:
        try:
            async with self._database.connection(_SECONDS) as connection:
                result, new = amended(await connection.fetchval(_READ), known)
            return result if new is None else await self._amend(known)
        except PostgresError:
            return None
        except NewerFormatError as error:
            if not self._has_complained:
                self._has_complained = True
                logger.error("PostgreSQL's copy of the rollbacks and weights %s.", error)
            return None

    async def _amend(self, known: Known) -> Known:
        async with self._database.transaction(_SECONDS) as connection:
            result, new = amended(await connection.fetchval(f"{_READ} FOR UPDATE"), known)
            if new is not None:
                await connection.execute("UPDATE routing_decisions SET body = $1", new)
        return result
