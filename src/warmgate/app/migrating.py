"""Moves each lasting part of a single node into PostgreSQL."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.postgres import decisions_moving, ids, keys, responses, spending, usage_moving
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.documents import moving as documents_moving
from warmgate.stores.postgres.errors import PostgresError
from warmgate.telemetry.audit import moving as audit_moving

_Mover = Callable[[DataFolder, Database], Awaitable[int]]


async def move_all(
    config: Config, folder: DataFolder, url: str, schema: str
) -> AsyncIterator[tuple[str, int]]:
    """Yields each part's name and count as it is done. The caller holds the folder. Raises SetupError."""
    database = Database(url, schema)
    try:
        await database.open()
        for name, move_in in _parts(config).items():
            yield name, await move_in(folder, database)
    except PostgresError as error:
        raise SetupError(f"{error}. What was moved is kept; run the command again for the rest.") from None
    finally:
        await database.close()


def _parts(config: Config) -> dict[str, _Mover]:
    return {
        "Keys": keys.move_in,
        "Rows of spending": spending.move_in,
        "Owners of ids": ids.move_in,
        "Stored responses": responses.move_in,
        "Files, with their vector stores": documents_moving.move_in,
        "Canary rollbacks and changed weights": decisions_moving.move_in,
        "Rows of usage": usage_moving.move_in,
        "Audit records": partial(audit_moving.move_in, log_folder=config.audit.folder),
    }
