"""Opens the stored keys: in PostgreSQL if there is one, and otherwise in the data folder."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from warmgate.access.accounts import Accounts
from warmgate.access.keyring import Keyring, keyring_in
from warmgate.access.meters import day_of
from warmgate.access.shared_keyring import SharedKeyring
from warmgate.app.cluster import require_cluster_extra
from warmgate.app.ground import Ground
from warmgate.core.clock import Clock
from warmgate.core.config.schema import Config
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.key_store import KeyStore, SqliteKeys
from warmgate.stores.spending import SpendingLedger

logger = logging.getLogger("warmgate")


async def open_keyring(ground: Ground) -> Keyring:
    """Raises SetupError."""
    cluster = ground.cluster
    if cluster is not None and cluster.postgres is not None:
        from warmgate.stores.postgres.keys import PostgresKeys

        store = PostgresKeys(cluster.postgres)
        await store.prepare()
        keyring = await _following(ground, store, cluster.node)
        await _check_folder(ground.folder, keyring)
        return keyring
    if cluster is not None and cluster.worker is not None:
        return await _following(ground, SqliteKeys(ground.folder), f"worker-{cluster.worker}")
    return keyring_in(ground.folder, ground.clock.wall)


@asynccontextmanager
async def keys_without_a_gateway(config: Config, clock: Clock) -> AsyncIterator[tuple[Keyring, Accounts]]:
    """For a command that holds the data folder. Other hosts may be running. Raises SetupError."""
    folder, cluster = DataFolder(config.data_dir), config.cluster
    if cluster is None or cluster.postgres is None:
        yield keyring_in(folder, clock.wall), Accounts(SpendingLedger(folder), clock)
        return
    require_cluster_extra()
    from warmgate.stores.postgres.database import Database
    from warmgate.stores.postgres.keys import PostgresKeys
    from warmgate.stores.postgres.spending import PostgresLedger

    database = Database(cluster.postgres, cluster.name)
    try:
        await database.open()
        store = PostgresKeys(database)
        await store.prepare()
        keyring = SharedKeyring(store, clock.wall)
        await keyring.load()
        await _check_folder(folder, keyring)
        spending = PostgresLedger(database)
        await spending.open(day_of(clock.wall()))
        yield keyring, Accounts(spending, clock)
    finally:
        await database.close()


async def _following(ground: Ground, store: KeyStore, reader: str) -> Keyring:
    assert ground.cluster is not None
    keyring = SharedKeyring(store, ground.clock.wall)
    ground.cleanup.push_async_callback(keyring.close)
    await keyring.follow(reader, ground.cluster.journal("keys", length=1000))
    return keyring


async def _check_folder(folder: DataFolder, keyring: Keyring) -> None:
    from warmgate.stores.postgres.keys import left_behind

    if count := await asyncio.to_thread(left_behind, folder, list(keyring.by_id.values())):
        logger.warning(
            "PostgreSQL lacks %d of the keys in %s, so they are refused. Move them with `warmgate migrate`.",
            count,
            folder.path,
        )
