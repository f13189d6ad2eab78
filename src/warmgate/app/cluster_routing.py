"""Shares a fleet's hints, caps and decisions with the rest of the cluster."""

from functools import partial

from warmgate.app.ground import Ground
from warmgate.routing.agreement import Visits, settling
from warmgate.routing.decisions import Decisions
from warmgate.routing.fleet import Fleet
from warmgate.routing.peers import Peers
from warmgate.routing.places import Places
from warmgate.routing.shared_routes import SharedRoutes
from warmgate.stores.cluster import Cluster
from warmgate.stores.postgres.decisions import DecisionTable
from warmgate.stores.rollbacks import RollbackFile
from warmgate.stores.valkey.decisions import DecisionKey
from warmgate.stores.valkey.hints import HintBoard
from warmgate.stores.valkey.target_places import PlaceLedger

_SECONDS_BETWEEN_VISITS = 1.0
_SECONDS_BETWEEN_QUERIES = 2.0
_TARGETS_WORTH_OF_ROUTES = 2  # earlier routes have the room of a pool of this size


async def join_routing(ground: Ground, cluster: Cluster, fleet: Fleet, file: RollbackFile) -> None:
    ledger = PlaceLedger(cluster.valkey, cluster.node)
    places = Places(ledger, lambda: cluster.nodes)
    ground.cleanup.push_async_callback(lambda: ledger.give_back(places.close()))
    peers = Peers(fleet, partial(HintBoard, cluster.valkey), places, lambda: cluster.nodes)
    fleet.earlier_routes = SharedRoutes(HintBoard(cluster.valkey, "", _TARGETS_WORTH_OF_ROUTES))
    fleet.on_configured = peers.adopt
    ground.sweeper.watched.add(peers)
    await _share_decisions(ground, cluster, fleet.decisions, file)


async def _share_decisions(
    ground: Ground, cluster: Cluster, decisions: Decisions, file: RollbackFile
) -> None:
    key = DecisionKey(cluster.valkey)
    own = Visits(decisions, file, _SECONDS_BETWEEN_VISITS)
    common = [Visits(decisions, key, _SECONDS_BETWEEN_VISITS)]
    key.watch(common[0].hurry)
    if cluster.postgres is not None:
        table = DecisionTable(cluster.postgres)
        await table.open()
        common.append(Visits(decisions, table, _SECONDS_BETWEEN_QUERIES))
    decisions.settle = settling(own, *common)
    await decisions.settle()  # before the first call is routed
    ground.cleanup.push_async_callback(own.visit)
    for visits in (own, *common):
        ground.tasks.spawn(visits.run())
