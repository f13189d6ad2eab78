"""Where each conversation's last turn went."""

from collections import OrderedDict
from collections.abc import Collection, Sequence

MAX_ROUTES = 100_000
IDLE_SECONDS = 3600.0

# The name that the caller sent, and the conversation.
Key = tuple[str, bytes]


class EarlierRoutes:
    """When full, it forgets the oldest route of the tenant with the most, so none can push out the rest."""

    def __init__(self, capacity: int = MAX_ROUTES) -> None:
        self._room = capacity
        self._tenants: dict[str, OrderedDict[Key, tuple[str, float]]] = {}

    def has_peers(self) -> bool:
        return False

    async def ask_peers(self, tenant: str, keys: Sequence[Key], models: Collection[str], now: float) -> None:
        """Learn which of these models the other nodes chose."""

    def recall(self, tenant: str, key: Key, now: float) -> str | None:
        routes = self._tenants.get(tenant)
        if routes is None or key not in routes:
            return None
        model, when = routes[key]
        return model if now - when < IDLE_SECONDS else None

    def remember(self, tenant: str, key: Key, model: str, now: float) -> None:
        routes = self._tenants.setdefault(tenant, OrderedDict())
        if routes.pop(key, None) is None:
            self._room -= 1
        routes[key] = model, now
        if self._room < 0:
            self._forget_one()

    def _forget_one(self) -> None:
        tenant = max(self._tenants, key=lambda name: len(self._tenants[name]))
        self._tenants[tenant].popitem(last=False)
        self._room += 1
        if not self._tenants[tenant]:
            del self._tenants[tenant]
