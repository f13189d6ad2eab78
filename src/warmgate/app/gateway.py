"""Builds the pipeline, and owns everything that has to be started and stopped."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import NamedTuple

from warmgate.access.gate import Gate
from warmgate.access.owners import Owners
from warmgate.api.cache_admin import cache_routes
from warmgate.api.dispatcher import Dispatcher
from warmgate.api.model_list import model_routes
from warmgate.api.service import health_routes, service_app
from warmgate.app.upstreams import Upstreams
from warmgate.cache.keys import Shortcuts
from warmgate.cache.store import Store
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.tasks import Tasks
from warmgate.core.units import MB
from warmgate.http.asgi_bridge import call_asgi
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.model_calls import ModelCalls
from warmgate.pipeline.relay import RelayContext
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.stored_objects import StoredObjects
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
        folder.create()
        gate = Gate(config, config.admin_key or folder.ensure_admin_key(), clock.monotonic)

        sweeper = Sweeper(clock)
        sweeper.start()
        cleanup.callback(sweeper.stop)

        ledger = IdLedger(folder.private_file("ids.sqlite"), clock)
        cleanup.push_async_callback(ledger.close)
        sweeper.watched.add(ledger)
        owners = Owners(ledger, gate.has_several_tenants)

        upstreams = Upstreams(config, environ, sweeper)
        cleanup.push_async_callback(upstreams.close)
        models = ModelTable(config, upstreams.by_name)
        header_rules = HeaderRules(config.forward_headers)
        catalog = Catalog(models, clock, header_rules.first_hop)
        cleanup.push_async_callback(catalog.close)

        tasks = Tasks()
        cleanup.push_async_callback(tasks.close)
        responder = Responder(tasks)
        shortcut_bytes = min(config.cache.memory // 32, 16 * MB)
        store, shortcuts = Store(config.cache.memory - shortcut_bytes, clock.wall), Shortcuts(shortcut_bytes)
        context = RelayContext(sweeper, header_rules, config.timeouts.keep_alive_every, owners.record, set())
        forwarder = Forwarder(context, store, shortcuts, responder, config.cache.max_entry)
        cleanup.callback(forwarder.stop)

        routes = [
            *health_routes(upstreams.local_models),
            *model_routes(models, catalog),
            *cache_routes(forwarder),
        ]
        handler = Dispatcher(
            gate,
            ModelCalls(models, store, shortcuts, forwarder, owners, header_rules, responder, clock),
            StoredObjects(models, forwarder, owners, clock),
            partial(call_asgi, service_app(routes)),
            header_rules,
            responder,
            config.limits.body,
        )
        yield Gateway(handler, sweeper, upstreams, forwarder, folder)
