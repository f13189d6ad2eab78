"""Opens the record of who owns which provider's id, and the responses that are kept for later turns."""

from typing import NamedTuple

from warmgate.access.owners import Owners
from warmgate.app.ground import Ground
from warmgate.pipeline.histories import Histories
from warmgate.stores.id_ledger import IdLedger
from warmgate.stores.response_store import ResponseStore


class Conversations(NamedTuple):
    owners: Owners
    responses: ResponseStore
    histories: Histories


async def open_conversations(ground: Ground) -> Conversations:
    folder, clock = ground.folder, ground.clock
    ledger = IdLedger(folder.private_file("ids.sqlite"), clock)
    ground.cleanup.push_async_callback(ledger.close)
    responses = ResponseStore(folder.private_file("responses.sqlite"), ground.config.responses, clock)
    ground.cleanup.push_async_callback(responses.close)
    ground.sweeper.watched.update((ledger, responses))
    return Conversations(Owners(ledger), responses, Histories(responses))
