"""The bodies that the admin routes have no type of their own for. A test holds real replies against them."""

from typing import Any, Literal, NotRequired, TypedDict, get_type_hints

from msgspec import UNSET, Struct, UnsetType, defstruct

from warmgate.cache.engine.reports import Stats
from warmgate.core.config.access import Period
from warmgate.core.config.routing import Priority
from warmgate.stores.disk_cache.records import DiskStats
from warmgate.stores.usage import Totals

Json = dict[str, Any]


def fields(optional: Json | None = None, /, **kinds: Any) -> Any:
    """An object that has all of `kinds`. msgspec tells types apart by their names."""
    others = [(name, kind | UnsetType, UNSET) for name, kind in (optional or {}).items()]
    return defstruct("_".join(kinds), [*kinds.items(), *others])


def list_of(kind: Any) -> Any:
    return list[kind]


def by_name(kind: Any) -> Any:
    return dict[str, kind]


ERROR = fields(error=fields(message=str, type=str, param=str | None, code=str | None))

CACHE_STATS = fields(
    {"shared": fields(state=Literal["ok", "cut off"], hits=int, damaged_reads=int)},
    memory=fields(**get_type_hints(Stats)),
    disk=fields(**get_type_hints(DiskStats), hits=int) | None,
    prewarm=fields(calls=int, tokens_left=int) | None,
    largest=list_of(fields(tenant=str, model=str, prefix=str, entries=int, stored_bytes=int)),
)
CACHE_ENTRY = fields(
    key=str,
    tenant=str,
    model=str,
    prefix=str,
    bytes=int,
    tokens=int,
    expires_in=int,
    pinned=bool,
    tier=Literal["memory", "disk", "shared"],
)
WARMED = fields(status=int, cache_status=str, error=str | None)


class Pinned(TypedDict, total=False):
    pinned: int
    unpinned: int


class Reported(TypedDict):
    request_id: str
    removed: bool
    tier: NotRequired[str]


SIMILAR = fields(
    {"cluster": fields(counts_all_nodes=bool, is_current=bool)},
    on=bool,
    questions=int,
    vectors=int,
    lookups=int,
    skipped=dict[str, int],
    stopped_by=dict[str, int],
    reported_matches=int,
    tiers=list[Json],
    embedder=fields(model=str, late=int, failed=int) | None,
    judge=fields(model=str, tokens_left=int, waiting=int, outcomes=dict[str, int]) | None,
    recent=list[Json],
)

_TARGET = fields(
    upstream=str,
    model=str | None,
    state=str,
    weight=float,
    configured_weight=float,
    back_in=float,
    in_flight=int,
    calls=int,
    errors=int,
    p95_seconds=dict[str, float],
)
_POOL = {
    "strategy": str,
    "waiting": int,
    "retries": int,
    "hedges": int,
    "refused": int,
    "targets": list_of(_TARGET),
}
_ARM = fields(calls=int, errors=int, median_seconds=dict[str, float])
_SERVED = _POOL | {
    "canary": fields(**_POOL, share=float, rolled_back=str | None, recent=_ARM, baseline=_ARM) | None,
    "shadow": fields(upstream=str, in_flight=int, skipped=int, recent=_ARM) | None,
}
ROUTED_MODEL = fields(**_SERVED)
CHANGED_MODEL = fields(**_SERVED, shared=bool | None, warning=str | None)
EXPLANATION = fields(
    tenant=str,
    rules=list[Json],
    model=str,
    canary=bool,
    tokens=int,
    targets=list[Json],
    context_fallbacks=list[str],
    shadow=str | None,
)


class NewKey(Struct, forbid_unknown_fields=True):
    """Whatever is left out has no limit. `expires` is a date, a moment, or a duration such as 30d."""

    name: str | None = None
    tenant: str | None = None
    priority: Priority = "normal"
    models: list[str] | None = None
    expires: str | None = None
    rpm: int | None = None
    tpm: int | None = None
    concurrency: int | None = None
    budget: float | None = None
    budget_per: Period = "month"


_LIMITS = {
    "models": list[str] | None,
    "expires": str | None,
    "rpm": int | None,
    "tpm": int | None,
    "concurrency": int | None,
    "budget": float | None,
    "budget_per": Period,
    "spent": float | None,
    "resets": str | None,
}
_KEY = {
    "id": str,
    "name": str | None,
    "tenant": str,
    "source": Literal["config", "stored"],
    "status": Literal["active", "expired", "revoked"],
    "hint": str | None,
    "created": str | None,
    "priority": Priority,
    **_LIMITS,
}
KEY = fields(**_KEY)
KEY_WITH_SECRET = fields(key=str, **_KEY)
KEYS = fields(keys=list_of(KEY), tenants=list_of(fields(name=str, **_LIMITS)))


class _UsageRow(Totals):
    """With the dimensions that `by` names."""

    day: str = ""
    tenant: str = ""
    key: str = ""
    model: str = ""


USAGE = fields(by=list[str], rows=list[_UsageRow], total=Totals, is_behind=bool)
AUDIT = fields(last=Any, queued=int, lost=int, error=str | None)


class Tracing(TypedDict):
    state: str
    problem: NotRequired[str | None]
    queued: NotRequired[int]
    sent: NotRequired[int]
    dropped: NotRequired[int]


DIAGNOSIS = fields(
    {"workers": list_of(fields(number=int, id=int | None, state=str, restarts=int, view=Json | None))},
    process=fields(id=int, space=Any),
    has_metrics=bool,
    models=by_name(fields(match=str, ttl=float, passage_tokens=int)),
    embedder=fields(deadline=float, max_tokens=int | None) | None,
    documents=fields(has_vectors=bool, files=int, waiting_for_vectors=int, chunk_sizes=list[Json]) | None,
)

_SUMS = {
    "calls": int,
    "outcomes": dict[str, int],
    "tiers": dict[str, int],
    "bypasses": dict[str, int],
    "upstreams": by_name(fields(attempts=int, failed=int)),
    "seconds": by_name(fields(p50=float, p95=float, p99=float) | None),
    "cost": float,
    "unpriced": int,
    "saved": fields(cost=float, seconds=float, tokens=int),
}
TRAFFIC = fields(step=int, total=fields(**_SUMS), points=list_of(fields(at=int, **_SUMS)))
HOLDINGS = fields(tenants=list_of(fields(tenant=str, files=int, stores=int, bytes=int)))
