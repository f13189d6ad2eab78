"""A name whose route depends on the request: by its rules, or by a canary's share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warmgate.dialects.conversation import Conversation
from warmgate.dialects.dialect import Dialect
from warmgate.routing.conditions import Likeness
from warmgate.routing.intent import Rules
from warmgate.routing.routes import Route


class Arms(NamedTuple):
    """One model's routes."""

    usual: Route
    canary: Route | None = None

    def route_for(self, dialect: Dialect, conversation: Conversation, tenant: str) -> Route:
        canary = self.canary
        if canary is None or canary.trial is None or not dialect.is_conversation:
            return self.usual
        return canary if canary.trial.takes(tenant, conversation.identity()) else self.usual


class Choice:
    __slots__ = ("arms", "rules")

    def __init__(self, arms: Sequence[Arms], rules: Rules | None = None) -> None:
        """`arms` are those of each rule in turn or, without rules, of the one model."""
        self.arms = arms
        self.rules = rules

    def needs_likeness(self, conversation: Conversation, tenant: str, now: float) -> bool:
        return self.rules is not None and self.rules.needs_likeness(conversation, tenant, now)

    def choose(
        self,
        dialect: Dialect,
        conversation: Conversation,
        tenant: str,
        now: float,
        likeness: Likeness | None = None,
    ) -> Route:
        if self.rules is None:
            at = 0
        elif dialect.counts_tokens:  # which is no turn of the conversation
            at = len(self.rules.explain(conversation, tenant, now, likeness)) - 1
        else:
            at = self.rules.choose(conversation, tenant, now, likeness)
        return self.arms[at].route_for(dialect, conversation, tenant)

    def routes(self) -> Iterator[Route]:
        return (route for arms in dict.fromkeys(self.arms) for route in arms if route is not None)
