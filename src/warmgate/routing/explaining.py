"""Why a request would go where it would. It is not sent, and nothing is learned."""

from collections.abc import Collection

from msgspec import Raw, Struct

from warmgate.core.envelope import Envelope
from warmgate.core.errors import unknown_tenant
from warmgate.dialects.conversation import Conversation
from warmgate.dialects.endpoints import MODEL_ROUTES, unknown_url
from warmgate.routing.affinity import holdings_of
from warmgate.routing.choices import Choice
from warmgate.routing.conditions import Liken
from warmgate.routing.journey import kind_of
from warmgate.routing.models import ModelTable
from warmgate.routing.plans import Passage, Plan, Stage, Target
from warmgate.routing.prompts import Prompt, prompt_for, session_of
from warmgate.routing.reports import Json, state_of
from warmgate.routing.strategies import COSTS, lowest, of_best_rank


class Question(Struct, forbid_unknown_fields=True):
    body: Raw
    url: str = "/v1/chat/completions"
    tenant: str | None = None
    session: str | None = None


async def explain(
    models: ModelTable, question: Question, tenants: Collection[str], now: float, liken: Liken | None
) -> Json:
    """Raises ApiError."""
    if (dialect := MODEL_ROUTES.get(question.url.encode(errors="replace"))) is None:
        raise unknown_url()
    envelope, tenant = Envelope(bytes(question.body)), question.tenant or min(tenants)
    if tenant not in tenants:
        raise unknown_tenant(tenants)
    session = question.session.encode() if question.session else None
    route, outcomes = models.resolve(envelope.fields.get("model")), []
    if isinstance(route, Choice):
        conversation = Conversation(envelope, session_of(envelope, session))
        likeness = None
        if liken is not None and route.needs_likeness(conversation, tenant, now):
            likeness = await liken(tenant, conversation.last_user_text)
        outcomes = route.rules.explain(conversation, tenant, now, likeness) if route.rules else []
        arms = route.arms[max(len(outcomes) - 1, 0)]
        route = arms.route_for(dialect, conversation, tenant)
    if (plan := route.plans.get(dialect)) is None:
        raise route.unsupported(dialect)
    prompt = prompt_for(envelope, plan.owner, tenant, session)
    kind = kind_of(dialect, bool(envelope.read("stream", bool)))
    return {
        "tenant": tenant,
        "rules": [outcome._asdict() for outcome in outcomes],
        "model": route.reach.name,
        "canary": route.trial is not None,
        "tokens": round(prompt.tokens),
        "targets": _targets(plan, prompt, kind, now),
        "context_fallbacks": [stage.pool.name for stage in plan.roomier],
        "shadow": plan.shadow and plan.shadow[1].upstream.name,
    }


def _targets(plan: Plan, prompt: Prompt, kind: str, now: float) -> list[Json]:
    if plan.only is not None:
        return [_named(plan.only) | {"chosen": True}]
    rows: list[Json] = []
    for stage in plan.stages:
        rows += _stage(stage, prompt, kind, now, is_next=not any(row["chosen"] for row in rows))
    return rows


def _stage(stage: Stage, prompt: Prompt, kind: str, now: float, *, is_next: bool) -> list[Json]:
    pool, members = stage.pool, list(stage.targets)
    held = dict(zip(members, holdings_of(pool, members, prompt).tokens, strict=True))
    ready = [member for member in members if member.is_ready(now)]
    ready = [member for member in ready if not member.replica.is_full()] or ready
    costs, chosen = {}, None
    if ready:
        ready = of_best_rank(pool, ready, now)
        ready = [member for member in ready if member.needs_a_probe()] or ready
        holdings, speeds = holdings_of(pool, ready, prompt), pool.speeds_of(kind)
        figures = COSTS[pool.settings.strategy](pool, ready, prompt.tokens, holdings, speeds, now)
        costs, chosen = dict(zip(ready, figures, strict=True)), ready[lowest(ready, figures)]
    return [
        _named(target)
        | {
            "pool": pool.name,
            "strategy": pool.settings.strategy,
            "state": state_of(member, now),
            "in_flight": member.replica.in_flight,
            "cached_tokens": round(held[member]),
            "cost": round(costs[member], 2) if member in costs else None,
            "chosen": is_next and member is chosen,
        }
        for member, target in stage.targets.items()
    ]


def _named(target: Target) -> Json:
    return {
        "upstream": target.upstream.name,
        "model": target.name,
        "translated": target.passage is Passage.TRANSLATED,
        "fallback": target.is_fallback,
    }
