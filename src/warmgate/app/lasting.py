"""The parts of a gateway that outlive any one configuration."""

import random
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from warmgate.access.accounts import Accounts
from warmgate.access.issuer import Issuer
from warmgate.access.keyring import Keyring
from warmgate.access.owners import Owners
from warmgate.app.caching import MemoryShares, StoredPurge, open_tiers
from warmgate.app.documents import Documents
from warmgate.app.similar import Similar
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.records import Recorder
from warmgate.core.tasks import Tasks
from warmgate.dialects.prices import Prices
from warmgate.pipeline.accounts.books import Books
from warmgate.pipeline.attempt import RelayContext
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.embedding_batches import EmbeddingBatches
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.histories import Histories
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.stored_answers import StoredAnswers
from warmgate.routing.fleet import Fleet
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.id_ledger import IdLedger
from warmgate.stores.response_store import ResponseStore
from warmgate.stores.rollbacks import Rollbacks
from warmgate.stores.spending import SpendingLedger


class Lasting(NamedTuple):
    folder: DataFolder
    sweeper: Sweeper
    tasks: Tasks
    owners: Owners
    responses: ResponseStore
    histories: Histories
    tiers: Tiers
    purge_stored: StoredPurge
    fleet: Fleet
    relays: RelayContext
    responder: Responder
    forwarder: Forwarder
    cached_calls: CachedCalls
    prewarmer: Prewarmer | None
    similar: Similar
    documents: Documents
    recorder: Recorder
    prices: Prices
    keyring: Keyring
    issuer: Issuer
    accounts: Accounts


@asynccontextmanager
async def open_lasting(config: Config, clock: Clock) -> AsyncIterator[Lasting]:
    async with AsyncExitStack() as cleanup:
        folder, sweeper, tasks, cache = DataFolder(config.data_dir), Sweeper(clock), Tasks(), config.cache
        cleanup.enter_context(folder.held())
        keyring, spending, issuer = Keyring(folder, clock.wall), SpendingLedger(folder), Issuer(tasks, clock)
        cleanup.push_async_callback(spending.close)
        accounts = Accounts(spending, clock)
        issuer.configure(config.jwt)
        await issuer.wait_for_keys()
        sweeper.watched.update((spending, issuer))
        ledger = IdLedger(folder.private_file("ids.sqlite"), clock)
        cleanup.push_async_callback(ledger.close)
        responses = ResponseStore(folder.private_file("responses.sqlite"), config.responses, clock)
        cleanup.push_async_callback(responses.close)
        rollbacks = Rollbacks(folder)
        cleanup.callback(rollbacks.close)
        tiers = await cleanup.enter_async_context(open_tiers(cache, folder, sweeper))
        fleet = Fleet(random.Random().random, tiers.memory.delete, rollbacks)
        recorder = Recorder()
        prices = Prices(clock.wall)
        sweeper.watched.update((ledger, responses, fleet, recorder, prices))

        owners, histories, responder = Owners(ledger), Histories(responses), Responder(tasks)
        relays = RelayContext(
            sweeper, HeaderRules(), owners.record, histories.keep, Books(recorder, prices, clock)
        )
        forwarder, keeper = Forwarder(relays, responder, cache.max_entry), Keeper(tiers, clock.wall)
        batches = EmbeddingBatches(tiers, forwarder, keeper, responder, clock)
        answers = StoredAnswers(tiers, responder, clock)
        similar = Similar(folder, tiers, answers, keeper, responder, tasks, clock)
        cleanup.push_async_callback(similar.close)
        sweeper.watched.add(similar)
        documents = Documents(config, folder, clock)
        cleanup.push_async_callback(documents.close)
        prewarmer = None
        if cache.prewarm is not None:
            shortest_ttl = min(model.cache.ttl or cache.ttl for model in config.models.values())
            room = MemoryShares.of(cache).requests
            prewarmer = Prewarmer(cache.prewarm, shortest_ttl, room, tiers, forwarder, keeper, tasks, clock)
            sweeper.watched.add(prewarmer)
        yield Lasting(
            folder,
            sweeper,
            tasks,
            owners,
            responses,
            histories,
            tiers,
            StoredPurge(tiers, cache, folder),
            fleet,
            relays,
            responder,
            forwarder,
            CachedCalls(tiers, forwarder, keeper, batches.take, answers, similar.calls, responder, clock),
            prewarmer,
            similar,
            documents,
            recorder,
            prices,
            keyring,
            issuer,
            accounts,
        )
