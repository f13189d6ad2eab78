"""Opens what is known of the upstreams, and of the canaries among them."""

import random

from warmgate.app.ground import Ground
from warmgate.cache.tiers import Tiers
from warmgate.routing.fleet import Fleet
from warmgate.stores.rollbacks import Rollbacks


async def open_fleet(ground: Ground, tiers: Tiers) -> Fleet:
    rollbacks = Rollbacks(ground.folder)
    ground.cleanup.callback(rollbacks.close)
    fleet = Fleet(random.Random().random, tiers.memory.delete, rollbacks)
    ground.sweeper.watched.add(fleet)
    return fleet
