"""Builds the pipeline, and owns everything that has to be started and stopped."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import NamedTuple

from warmgate.access.gate import Gate
from warmgate.access.owners import Owners
from warmgate.api.cache_admin import CacheAdmin
from warmgate.api.dispatcher import Dispatcher
from warmgate.api.model_list import model_routes
from warmgate.api.service import health_routes, service_app
from warmgate.app.caching import MemoryShares, StoredPurge, open_tiers
from warmgate.app.upstreams import Upstreams
from warmgate.cache.keys import Shortcuts
from warmgate.cache.tiers import Tiers
from warmgate.core.body_budget import BodyBudget
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.tasks import Tasks
from warmgate.http.asgi_bridge import call_asgi
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.embedding_batches import EmbeddingBatches
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.model_calls import ModelCalls
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.purging import Purger
from warmgate.pipeline.relay import RelayContext
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.stored_objects import StoredObjects
from warmgate.pipeline.warming import Warmer
from warmgate.routing.catalog import Catalog
from warmgate.routing.models import ModelTable
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.id_ledger import IdLedger


class Gateway(NamedTuple):
    handler: Dispatcher
    sweeper: Sweeper
    upstreams: Upstreams
    forwarder: Forwarder
    folder: DataFolder


@asynccontextmanager
async def open_gateway(config: Config, environ: Mapping[str, str], clock: Clock) -> AsyncIterator[Gateway]:
    """`config` has been through `settle`. The caller starts `upstreams`, which may take long."""
    async with AsyncExitStack() as cleanup:
        folder = DataFolder(config.data_dir)
        cleanup.enter_context(folder.held())
        gate = Gate(config, config.admin_key or folder.ensure_admin_key(), clock.monotonic)

        sweeper = Sweeper(clock)
        ledger = IdLedger(folder.private_file("ids.sqlite"), clock)
        cleanup.push_async_callback(ledger.close)
        sweeper.watched.add(ledger)
        owners = Owners(ledger, several_tenants=len(gate.tenants) > 1)
        tiers = await cleanup.enter_async_context(open_tiers(config.cache, folder, sweeper))

        upstreams = Upstreams(config, environ, sweeper)
        cleanup.push_async_callback(upstreams.close)
        models = ModelTable(config, upstreams.by_name)

        tasks = Tasks()
        cleanup.push_async_callback(tasks.close)
        pipeline = _build_pipeline(config, models, owners, tiers, folder, sweeper, tasks)
        cleanup.callback(pipeline.forwarder.stop)
        sweeper.start()
        cleanup.callback(sweeper.stop)

        first_hop = pipeline.header_rules.first_hop
        catalog = Catalog(models, clock, first_hop)
        cleanup.push_async_callback(catalog.close)
        warmer = Warmer(pipeline.model_calls, gate.tenants, first_hop)
        routes = [
            *health_routes(upstreams.local_models),
            *model_routes(models, catalog),
            *CacheAdmin(tiers, pipeline.purger, warmer, pipeline.prewarmer, clock.wall).routes(),
        ]
        handler = Dispatcher(
            gate,
            pipeline.model_calls,
            StoredObjects(models, pipeline.forwarder, pipeline.purger, owners, clock),
            partial(call_asgi, service_app(routes)),
            pipeline.header_rules,
            pipeline.responder,
            BodyBudget(config.limits.body, config.limits.body_memory),
        )
        yield Gateway(handler, sweeper, upstreams, pipeline.forwarder, folder)


class _Pipeline(NamedTuple):
    model_calls: ModelCalls
    forwarder: Forwarder
    purger: Purger
    prewarmer: Prewarmer | None
    header_rules: HeaderRules
    responder: Responder


def _build_pipeline(
    config: Config,
    models: ModelTable,
    owners: Owners,
    tiers: Tiers,
    folder: DataFolder,
    sweeper: Sweeper,
    tasks: Tasks,
) -> _Pipeline:
    clock, cache = sweeper.clock, config.cache
    header_rules, responder = HeaderRules(config.forward_headers), Responder(tasks)
    context = RelayContext(sweeper, header_rules, config.timeouts.keep_alive_every, owners.record, set())
    forwarder, keeper = Forwarder(context, responder, cache.max_entry), Keeper(tiers, clock.wall)
    batches = EmbeddingBatches(tiers, forwarder, keeper, responder, clock)
    cached_calls = CachedCalls(tiers, forwarder, keeper, batches.take, responder, clock)

    request_bytes = MemoryShares.of(cache).requests
    shortcuts, prewarmer = Shortcuts(request_bytes), None
    if cache.prewarm is not None:
        shortest_ttl = min(model.cache.ttl or cache.ttl for model in config.models.values())
        prewarmer = Prewarmer(
            cache.prewarm, shortest_ttl, request_bytes, tiers, forwarder, keeper, tasks, clock
        )
        sweeper.watched.add(prewarmer)

    return _Pipeline(
        ModelCalls(
            models, shortcuts, cached_calls, prewarmer, forwarder, owners, header_rules, responder, clock
        ),
        forwarder,
        Purger(StoredPurge(tiers, cache, folder), forwarder, shortcuts, prewarmer),
        prewarmer,
        header_rules,
        responder,
    )
