"""The parts of a gateway that follow from one configuration."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from starlette.routing import Route

from warmgate.access.gate import Gate
from warmgate.access.key_desk import KeyDesk
from warmgate.api.audited import audit_route_in
from warmgate.api.cache_admin import CacheAdmin
from warmgate.api.dispatcher import Wiring
from warmgate.api.documents import document_routes
from warmgate.api.key_admin import key_routes
from warmgate.api.model_list import model_routes
from warmgate.api.routing_admin import RoutingAdmin
from warmgate.api.service import health_routes, service_app
from warmgate.api.similar_routes import similar_routes
from warmgate.app.access_settings import check_new_key, has_budgets
from warmgate.app.caching import MemoryShares
from warmgate.app.lasting import Lasting
from warmgate.app.upstreams import Upstreams
from warmgate.cache.keys import Shortcuts
from warmgate.core.config.schema import Config
from warmgate.core.labels import Selector
from warmgate.http.asgi_bridge import call_asgi
from warmgate.pipeline.accounts.repeats import Repeat
from warmgate.pipeline.bindings import Bindings
from warmgate.pipeline.documents.grounder import Grounder
from warmgate.pipeline.errands import Errands
from warmgate.pipeline.examples import Examples
from warmgate.pipeline.model_calls import ModelCalls
from warmgate.pipeline.stored_objects import StoredObjects
from warmgate.pipeline.structured.terms import Terms
from warmgate.pipeline.warming import Warmer
from warmgate.routing.catalog import Catalog
from warmgate.routing.models import ModelTable


class Edition(NamedTuple):
    config: Config
    upstreams: Upstreams
    catalog: Catalog
    wiring: Wiring
    examples: Examples | None


def publish(
    config: Config,
    admin_key: str,
    upstreams: Upstreams,
    lasting: Lasting,
    more_routes: Sequence[Route],
    earlier: Edition | None,
) -> Edition:
    """Also sets the lasting parts to this configuration. It neither waits nor fails, so that is atomic."""
    clock, header_rules, prewarmer = lasting.sweeper.clock, lasting.relays.header_rules, lasting.prewarmer
    on_tenants = partial(setattr, lasting.owners, "several_tenants")
    gate = Gate(config, admin_key, lasting.keyring, lasting.issuer, lasting.accounts, on_tenants)
    desk = KeyDesk(config, lasting.keyring, lasting.accounts, partial(check_new_key, config, lasting.prices))
    _adjust(lasting, config, upstreams)

    models = ModelTable(config, upstreams.by_name, lasting.fleet)
    purger = lasting.purger
    shortcuts = purger.shortcuts = Shortcuts[Repeat](MemoryShares.of(config.cache).requests)
    lasting.documents.library.on_removed = purger.purge_quoting
    model_calls = ModelCalls(
        earlier.wiring.model_calls.generation + 1 if earlier else 1,
        models,
        shortcuts,
        lasting.cached_calls,
        prewarmer,
        lasting.forwarder,
        Bindings(lasting.owners, lasting.histories, purger),
        Grounder(lasting.documents.library, clock),
        Terms(config, models),
        config.shaping,
        header_rules,
        lasting.responder,
        lasting.sweeper,
    )
    similar, examples = lasting.similar, None
    errands = Errands(model_calls.serve, header_rules.first_hop)
    similar.configure(config, models, errands)
    lasting.documents.configure(config, similar.calls.embedder, errands)
    phrases = [
        each for model in config.models.values() for rule in model.rules for each in rule.examples or ()
    ]
    if phrases and similar.calls.embedder is not None:
        examples = Examples(phrases, similar.calls.embedder, lasting.tasks)
        model_calls.liken = examples.likeness
    catalog = Catalog(models, clock, header_rules.first_hop)
    warmer = Warmer(model_calls, gate.tenants, header_rules.first_hop)
    routes = [
        *health_routes(upstreams.local_models.values(), lasting.cluster),
        *model_routes(models, catalog, gate),
        *key_routes(desk),
        *CacheAdmin(lasting.tiers, purger, warmer, prewarmer, clock.wall).routes(),
        *RoutingAdmin(lasting.fleet, models, gate.tenants, clock.monotonic, model_calls.liken).routes(),
        *similar_routes(partial(similar.describe, config), similar.report_wrong),
        *document_routes(lasting.documents.library),
        *more_routes,
    ]
    audit, others = audit_route_in(routes), partial(call_asgi, service_app(routes))
    objects = StoredObjects(
        models,
        lasting.forwarder,
        purger,
        lasting.owners,
        lasting.histories,
        lasting.responder,
        clock,
        None if audit is None else audit.notes_for,
    )
    on_wrong_admin_key = None if audit is None else partial(audit.note_denial, routes)
    wiring = Wiring(gate, model_calls, objects, others, config.metrics.open, on_wrong_admin_key)
    return Edition(config, upstreams, catalog, wiring, examples)


def _adjust(lasting: Lasting, config: Config, upstreams: Upstreams) -> None:
    lasting.fleet.configure(config, upstreams.by_name)
    lasting.prices.configure(config)
    lasting.relays.books.forget_kinds()
    if has_budgets(config, lasting.keyring.by_id.values()):
        lasting.prices.load()  # checking the configuration has imported the table
    lasting.responses.config = config.responses
    lasting.relays.keep_alive_every = config.timeouts.keep_alive_every
    lasting.relays.header_rules.forward(config.forward_headers)
    if lasting.prewarmer is not None:
        lasting.prewarmer.forget(Selector())  # its requests are planned for targets that may be gone
