"""The parts of a gateway that outlive any one configuration."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from warmgate.access.accounts import Accounts
from warmgate.access.issuer import Issuer
from warmgate.access.keyring import Keyring
from warmgate.access.owners import Owners
from warmgate.app.access import open_access
from warmgate.app.caching import MemoryShares, open_caching
from warmgate.app.cluster import join_cluster
from warmgate.app.conversations import open_conversations
from warmgate.app.documents import Documents
from warmgate.app.ground import Ground
from warmgate.app.routing import open_fleet
from warmgate.app.similar import Similar
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.records import Recorder
from warmgate.core.tasks import Tasks
from warmgate.dialects.prices import Prices
from warmgate.pipeline.accounts.books import Books
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.embedding_batches import EmbeddingBatches
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.histories import Histories
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.purging import Purger
from warmgate.pipeline.relay_context import RelayContext
from warmgate.pipeline.responder import Responder
from warmgate.routing.fleet import Fleet
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.response_store import ResponseStore

if TYPE_CHECKING:
    from warmgate.stores.cluster import Cluster


class Lasting(NamedTuple):
    folder: DataFolder
    cluster: "Cluster | None"
    sweeper: Sweeper
    tasks: Tasks
    owners: Owners
    responses: ResponseStore
    histories: Histories
    tiers: Tiers
    purger: Purger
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
async def open_lasting(config: Config, clock: Clock, worker: int | None) -> AsyncIterator[Lasting]:
    """`worker` is this process's number, if a supervisor holds the folder for it."""
    async with AsyncExitStack() as cleanup:
        folder, sweeper, tasks, cache = DataFolder(config.data_dir), Sweeper(clock), Tasks(), config.cache
        if worker is None:
            cleanup.enter_context(folder.held())
        cluster = await cleanup.enter_async_context(join_cluster(config.cluster, clock, worker))
        ground = Ground(config, folder, cluster, sweeper, tasks, cleanup)
        keyring, issuer, accounts = await open_access(ground)
        owners, responses, histories = await open_conversations(ground)
        recorder, prices, responder = Recorder(), Prices(clock.wall), Responder(tasks)
        sweeper.watched.update((recorder, prices))

        relays = RelayContext(
            sweeper, HeaderRules(), owners.record, histories.keep, Books(recorder, prices, clock)
        )
        caching = await cleanup.enter_async_context(open_caching(ground, relays, responder))
        tiers, answers, forwarder, keeper = caching.tiers, caching.answers, caching.forwarder, caching.keeper
        fleet = await open_fleet(ground, tiers)
        batches = EmbeddingBatches(tiers, forwarder, keeper, responder, clock)
        similar = Similar(ground, tiers, answers, keeper, responder)
        cleanup.push_async_callback(similar.close)
        sweeper.watched.add(similar)
        documents = Documents(ground)
        cleanup.push_async_callback(documents.close)
        prewarmer = None
        if cache.prewarm is not None:
            shortest_ttl = min(model.cache.ttl or cache.ttl for model in config.models.values())
            room = MemoryShares.of(cache).requests
            prewarmer = Prewarmer(
                cache.prewarm,
                shortest_ttl,
                room,
                tiers,
                forwarder,
                keeper,
                tasks,
                clock,
                lambda: cluster.nodes if cluster else 1,
            )
            sweeper.watched.add(prewarmer)
        purger = await caching.open_purger(similar.purge, prewarmer)
        yield Lasting(
            folder,
            cluster,
            sweeper,
            tasks,
            owners,
            responses,
            histories,
            tiers,
            purger,
            fleet,
            relays,
            responder,
            forwarder,
            caching.calls_type(
                tiers, forwarder, keeper, batches.take, answers, similar.calls, responder, clock
            ),
            prewarmer,
            similar,
            documents,
            recorder,
            prices,
            keyring,
            issuer,
            accounts,
        )
