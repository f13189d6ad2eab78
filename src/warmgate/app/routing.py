"""Opens what is known of the upstreams, and of the canaries among them."""

import random

from warmgate.app.ground import Ground
from warmgate.cache.tiers import Tiers
from warmgate.routing.decisions import Decisions
from warmgate.routing.fleet import Fleet
from warmgate.stores.rollbacks import RollbackFile


async def open_fleet(ground: Ground, tiers: Tiers) -> Fleet:
    file = RollbackFile(ground.folder)
    ground.cleanup.callback(file.close)
    decisions = Decisions(ground.clock.wall, file.read(), is_shared=ground.cluster is not None)
    fleet = Fleet(random.Random().random, tiers.memory.delete, decisions)
    ground.sweeper.watched.add(fleet)
    if ground.cluster is None:
        decisions.on_made = lambda: file.replace(decisions.known)
        decisions.settle = file.flush
    else:
        from warmgate.app.cluster_routing import join_routing

        await join_routing(ground, ground.cluster, fleet, file)
    return fleet
