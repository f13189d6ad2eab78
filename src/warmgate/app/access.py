"""Opens the keys, the issuer of tokens, and the accounts of what callers have used."""

from typing import NamedTuple

from warmgate.access.accounts import Accounts
from warmgate.access.issuer import Issuer
from warmgate.access.keyring import Keyring
from warmgate.app.ground import Ground
from warmgate.stores.spending import SpendingLedger


class Access(NamedTuple):
    keyring: Keyring
    issuer: Issuer
    accounts: Accounts


async def open_access(ground: Ground) -> Access:
    folder, clock = ground.folder, ground.clock
    keyring, spending, issuer = (
        Keyring(folder, clock.wall),
        SpendingLedger(folder),
        Issuer(ground.tasks, clock),
    )
    ground.cleanup.push_async_callback(spending.close)
    accounts = Accounts(spending, clock)
    issuer.configure(ground.config.jwt)
    await issuer.wait_for_keys()
    ground.sweeper.watched.update((spending, issuer))
    return Access(keyring, issuer, accounts)
