"""Moves a single node's rollbacks and weights into PostgreSQL. The later of two decisions stands."""

from contextlib import closing

from warmgate.stores.data_folder import DataFolder
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.decisions import DecisionTable
from warmgate.stores.postgres.errors import PostgresError
from warmgate.stores.rollbacks import RollbackFile


async def move_in(folder: DataFolder, database: Database) -> int:
    """Returns the decisions that were news. Raises SetupError or PostgresError."""
    table = DecisionTable(database)
    await table.open()
    with closing(RollbackFile(folder)) as file:
        known = file.read()
    before, after = await table.exchange({}), await table.exchange(known)
    if before is None or after is None:
        raise PostgresError("PostgreSQL did not take the rollbacks and weights")
    return sum(before.get(subject) != decision for subject, decision in after.items())
