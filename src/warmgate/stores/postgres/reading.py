"""PostgreSQL for a command that only reads, and so makes no tables."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from warmgate.core.errors import SetupError
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.errors import PostgresError

_HAS_VERSIONS = "SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'versions'"


@asynccontextmanager
async def reading(url: str, schema: str, part: str, steps: Sequence[str]) -> AsyncIterator[Database]:
    """Raises SetupError, also in place of the block's PostgresError."""
    database = Database(url, schema)
    try:
        await database.open()
        version = await _version(database, part)
        if version is None:
            raise SetupError(f"PostgreSQL has no `{part}` in the schema {schema}. Check `cluster.name`.")
        if version > len(steps):
            raise SetupError(
                f"PostgreSQL has format {version} of `{part}`, and this Warmgate reads up to"
                f" {len(steps)}; upgrade."
            )
        yield database
    except PostgresError as error:
        raise SetupError(f"Cannot read `{part}`: {error}.") from None
    finally:
        await database.close()


async def _version(database: Database, part: str) -> int | None:
    async with database.connection() as connection:
        if not await connection.fetchval(_HAS_VERSIONS, database.schema):
            return None
        version: int | None = await connection.fetchval("SELECT version FROM versions WHERE part = $1", part)
        return version
