"""Every admin route. Requests are described by the types that the routes read them with."""

from typing import Any, NamedTuple

from warmgate.api import cache_admin, routing_admin, similar_routes
from warmgate.api.dashboard import documents, live
from warmgate.api.openapi import shapes
from warmgate.api.openapi.shapes import Json, by_name, fields, list_of
from warmgate.routing.explaining import Question
from warmgate.telemetry.usage_report import UsageQuery


class Operation(NamedTuple):
    methods: str
    path: str  # after /admin/
    summary: str
    request: Any
    reply: Any
    needs: str | None = None  # the setting without which there is no such route


_DASHBOARD = "dashboard.enabled"
# fmt: off
OPERATIONS = (
    Operation("GET", "openapi.json", "This document", None, Json),
    Operation("POST", "reload", "Read the configuration again",
              None, fields(reloaded=bool, needs_restart=list[str])),
    Operation("GET POST", "cache/stats", "The cache's sizes, counts and largest branches",
              cache_admin._Selection, shapes.CACHE_STATS),
    Operation("GET POST", "cache/list", "List entries",
              cache_admin._Listing, fields(entries=list_of(shapes.CACHE_ENTRY))),
    Operation("POST", "cache/purge", "Remove entries; an empty object removes all",
              cache_admin._Selection, fields(purged=int)),
    Operation("POST", "cache/pin", "Pin or unpin entries", cache_admin._Pinning, shapes.Pinned),
    Operation("POST", "cache/warm", "Make a call and store its answer", cache_admin._Warming, shapes.WARMED),
    Operation("GET POST", "cache/similar", "How the matching of similar questions is doing",
              similar_routes._Reporting, shapes.SIMILAR),
    Operation("POST", "cache/feedback", "Report a wrong similar hit of any tenant",
              similar_routes._Feedback, shapes.Reported),
    Operation("GET", "routing", "The state of each model's targets",
              None, fields(models=by_name(shapes.ROUTED_MODEL))),
    Operation("POST", "routing/explain", "Where a request would go, and why", Question, shapes.EXPLANATION),
    Operation("POST", "routing/canary", "Roll a canary back, or resume it",
              routing_admin._CanaryAction, shapes.CHANGED_MODEL),
    Operation("POST", "routing/weight", "Set the weight of a model's target, or reset it",
              routing_admin._WeightChange, shapes.CHANGED_MODEL),
    Operation("GET", "keys", "Keys and tenants, with their limits and spending", None, shapes.KEYS),
    Operation("POST", "keys", "Make a key, whose secret is shown once",
              shapes.NewKey, shapes.KEY_WITH_SECRET),
    Operation("POST", "keys/{id}/rotate", "Give a key a new secret", None, shapes.KEY_WITH_SECRET),
    Operation("POST", "keys/{id}/revoke", "Revoke a key", None, shapes.KEY),
    Operation("GET", "usage", "Daily totals of requests, tokens, cost and savings", UsageQuery, shapes.USAGE),
    Operation("GET", "audit", "The audit log's last record, and whether it keeps up",
              None, shapes.AUDIT, "audit.log"),
    Operation("GET", "tracing", "The state of the export of traces", None, shapes.Tracing),
    Operation("GET", "diagnosis", "What `warmgate doctor` and `warmgate profile` need",
              None, shapes.DIAGNOSIS),
    Operation("GET", "live/traffic", "Recent traffic, step by step",
              live._Traffic, shapes.TRAFFIC, _DASHBOARD),
    Operation("GET", "live/requests", "The records of the last calls, without their prompts",
              live._Requests, fields(requests=list[Json]), _DASHBOARD),
    Operation("GET", "live/models", "The configured models' names",
              None, fields(models=list[str]), _DASHBOARD),
    Operation("GET", "documents", "What each tenant holds", None, shapes.HOLDINGS, _DASHBOARD),
    Operation("GET", "documents/list", "A tenant's vector stores and files, as OpenAI's objects",
              documents._Listing, fields(stores=list[Json], files=list[Json]), _DASHBOARD),
    Operation("POST", "documents/search", "Search a tenant's vector store",
              documents._Search, fields(passages=list[Json]), _DASHBOARD),
    Operation("POST", "documents/delete", "Delete a tenant's file",
              documents._Deletion, fields(id=str, object=str, deleted=bool), _DASHBOARD),
)
# fmt: on
