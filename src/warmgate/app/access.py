"""Opens the keys, the issuer of tokens, and the accounts of what callers have used."""

from typing import TYPE_CHECKING, NamedTuple

from warmgate.access.accounts import Accounts
from warmgate.access.issuer import Issuer
from warmgate.access.keyring import Keyring
from warmgate.access.meters import day_of
from warmgate.app.ground import Ground
from warmgate.app.keys import open_keyring
from warmgate.stores.spending import SpendingLedger

if TYPE_CHECKING:
    from warmgate.stores.cluster import Cluster
    from warmgate.stores.shared_spending import SharedLedger


class Access(NamedTuple):
    keyring: Keyring
    issuer: Issuer
    accounts: Accounts


async def open_access(ground: Ground) -> Access:
    keyring, issuer = await open_keyring(ground), Issuer(ground.tasks, ground.clock)
    cluster = ground.cluster
    accounts = _own_accounts(ground) if cluster is None else await _leased_accounts(ground, cluster)
    issuer.configure(ground.config.jwt)
    await issuer.wait_for_keys()
    ground.sweeper.watched.add(issuer)
    return Access(keyring, issuer, accounts)


def _own_accounts(ground: Ground) -> Accounts:
    ledger = SpendingLedger(ground.folder)
    ground.cleanup.push_async_callback(ledger.close)
    ground.sweeper.watched.add(ledger)
    return Accounts(ledger, ground.clock)


async def _leased_accounts(ground: Ground, cluster: "Cluster") -> Accounts:
    from warmgate.access.leases.accounts import LeasedAccounts
    from warmgate.access.leases.broker import Broker

    ledger = await _open_shared_ledger(ground, cluster)
    ground.cleanup.push_async_callback(ledger.close)
    broker = Broker(cluster, ledger, ground.clock)
    ground.cleanup.push_async_callback(broker.close)
    accounts = LeasedAccounts(ledger, broker)
    await broker.open()
    ground.sweeper.watched.update((ledger, broker))
    return accounts


async def _open_shared_ledger(ground: Ground, cluster: "Cluster") -> "SharedLedger":
    from warmgate.stores.postgres.spending import PostgresLedger
    from warmgate.stores.shared_spending import HostLedger

    if cluster.postgres is None:
        await (hosts := HostLedger(ground.folder, cluster.node)).open()
        return hosts
    await (everyones := PostgresLedger(cluster.postgres, cluster.node)).open(day_of(ground.clock.wall()))
    return everyones
