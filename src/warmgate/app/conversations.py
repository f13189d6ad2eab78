"""Opens the record of who owns which provider's id, and the responses that are kept for later turns."""

from typing import TYPE_CHECKING, NamedTuple

from warmgate.access.owners import Owners
from warmgate.app.ground import Ground
from warmgate.pipeline.histories import Histories
from warmgate.stores import id_ledger, sqlite_responses
from warmgate.stores.id_ledger import IdLedger, SqliteIdLedger
from warmgate.stores.response_store import ResponseStore
from warmgate.stores.sqlite_responses import SqliteResponseStore

if TYPE_CHECKING:
    from warmgate.stores.postgres.database import Database


class Conversations(NamedTuple):
    owners: Owners
    responses: ResponseStore
    histories: Histories


async def open_conversations(ground: Ground) -> Conversations:
    """Raises SetupError."""
    cluster = ground.cluster
    if cluster is not None and cluster.postgres is not None:
        ledger, responses = await _in_postgres(ground, cluster.postgres)
    else:
        ledger, responses = _in_the_folder(ground)
    ground.sweeper.watched.update((ledger, responses))
    is_shared = cluster is not None and (cluster.postgres is not None or cluster.worker is not None)
    return Conversations(Owners(ledger, is_shared), responses, Histories(responses, is_shared))


def _in_the_folder(ground: Ground) -> tuple[IdLedger, ResponseStore]:
    folder, clock = ground.folder, ground.clock
    ledger = SqliteIdLedger(folder.private_file(id_ledger.FILE), clock)
    ground.cleanup.push_async_callback(ledger.close)
    responses = SqliteResponseStore(
        folder.private_file(sqlite_responses.FILE), ground.config.responses, clock
    )
    ground.cleanup.push_async_callback(responses.close)
    return ledger, responses


async def _in_postgres(ground: Ground, database: "Database") -> tuple[IdLedger, ResponseStore]:
    from warmgate.stores.postgres.ids import PostgresIdLedger
    from warmgate.stores.postgres.responses import PostgresResponseStore

    ledger = PostgresIdLedger(database, ground.clock)
    ground.cleanup.push_async_callback(ledger.close)
    await ledger.prepare()
    responses = PostgresResponseStore(database, ground.config.responses, ground.clock)
    ground.cleanup.push_async_callback(responses.close)
    await responses.prepare()
    return ledger, responses
