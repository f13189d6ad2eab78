"""One model name chooses among others: the first rule whose conditions all hold wins."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from warmgate.core.config.conversion import BadValueError, suggest
from warmgate.core.config.rules import RuleConfig
from warmgate.core.config.schema import ModelConfig
from warmgate.dialects.conversation import Conversation
from warmgate.routing.conditions import (
    Condition,
    Facts,
    Finding,
    Likeness,
    compile_search,
    conditions_of,
    settings_of,
)
from warmgate.routing.earlier_routes import EarlierRoutes

MAX_RULES = 100
MAX_VALUES = 1000
MAX_COSTLY_VALUES = 100


class RuleOutcome(NamedTuple):
    model: str
    matched: bool
    reason: str


class Rules:
    """The rules of the model `name`, which `check_rules` has passed."""

    def __init__(self, name: str, rules: Sequence[RuleConfig], earlier: EarlierRoutes) -> None:
        self._name = name
        self._rules = [(rule.model, conditions_of(rule)) for rule in rules]
        self._earlier = earlier
        self._looks_back = any(rule.earlier for rule in rules)
        self._has_examples = any(rule.examples for rule in rules)

    def needs_peers(self, conversation: Conversation) -> bool:
        """Whether the choice may turn on a turn that another node routed."""
        return self._looks_back and self._earlier.has_peers() and conversation.may_have_earlier_turn

    async def ask_peers(self, conversation: Conversation, tenant: str, now: float) -> None:
        keys = [(self._name, each) for each in {conversation.branch, conversation.identity()}]
        await self._earlier.ask_peers(tenant, keys, [model for model, _ in self._rules], now)

    def needs_likeness(self, conversation: Conversation, tenant: str, now: float) -> bool:
        """Whether the choice turns on example phrases."""
        if not self._has_examples:
            return False
        facts = Facts(conversation, tenant, self._earlier_route(conversation, tenant, now), None)
        return any(facts.lacked_likeness for _ in self._outcomes(facts))

    def choose(
        self, conversation: Conversation, tenant: str, now: float, likeness: Likeness | None = None
    ) -> int:
        """The place of the rule that matches."""
        outcomes = self.explain(conversation, tenant, now, likeness)
        if self._looks_back:
            self._earlier.remember(tenant, (self._name, conversation.branch), outcomes[-1].model, now)
        return len(outcomes) - 1

    def explain(
        self, conversation: Conversation, tenant: str, now: float, likeness: Likeness | None = None
    ) -> list[RuleOutcome]:
        """Each rule up to the one that matches. Nothing is remembered."""
        facts = Facts(conversation, tenant, self._earlier_route(conversation, tenant, now), likeness)
        return list(self._outcomes(facts))

    def _outcomes(self, facts: Facts) -> Iterator[RuleOutcome]:
        for model, conditions in self._rules:
            matched, reason = _judge_all(conditions, facts)
            yield RuleOutcome(model, matched, reason)
            if matched:
                return

    def _earlier_route(self, conversation: Conversation, tenant: str, now: float) -> str | None:
        if not (self._looks_back and conversation.may_have_earlier_turn):
            return None
        own = self._earlier.recall(tenant, (self._name, conversation.branch), now)
        return own or self._earlier.recall(tenant, (self._name, conversation.identity()), now)


def _judge_all(conditions: Sequence[Condition], facts: Facts) -> Finding:
    reasons = []
    for condition in conditions:
        finding = condition.judge(facts)
        if not finding.holds:
            return finding
        reasons.append(finding.reason)
    return Finding(True, "; ".join(reasons) or "it is the default")


def check_rules(where: str, rules: Sequence[RuleConfig], models: Mapping[str, ModelConfig]) -> None:
    """`where` is the list's own key, such as `models.smart.rules`."""
    if len(rules) > MAX_RULES:
        raise BadValueError(where, f"has over {MAX_RULES} rules")
    chosen = list(dict.fromkeys(rule.model for rule in rules))
    for at, rule in enumerate(rules):
        if at and not settings_of(rules[at - 1]):
            problem = "is never reached: the rule before it has no condition, and the default must be last"
            raise BadValueError(f"{where}[{at}]", problem)
        _check_model(f"{where}[{at}].model", rule.model, models)
        _check_limits(f"{where}[{at}]", rule)
        _check_patterns(f"{where}[{at}].patterns", rule.patterns or ())
        _check_earlier(f"{where}[{at}].earlier", rule.earlier or (), chosen)
    if not rules or settings_of(rules[-1]):
        raise BadValueError(where, "has no default; end with a rule that has only `model`")


def _check_model(where: str, name: str, models: Mapping[str, ModelConfig]) -> None:
    if name.endswith("*"):
        raise BadValueError(where, f"`{name}` is a pattern; a rule must choose one model")
    if name not in models:
        choices = [each for each, model in models.items() if model.targets and not each.endswith("*")]
        raise BadValueError(where, f"unknown model `{name}`; {suggest(name, choices)}")
    if not models[name].targets:
        raise BadValueError(where, f"`{name}` has no `targets` of its own, so a rule cannot choose it")


def _check_limits(where: str, rule: RuleConfig) -> None:
    for key, values in settings_of(rule).items():
        most = MAX_COSTLY_VALUES if key in ("patterns", "examples") else MAX_VALUES
        if isinstance(values, tuple) and not 0 < len(values) <= most:
            raise BadValueError(f"{where}.{key}", f"must list 1 to {most} values")
    if rule.similarity is not None and not rule.examples:
        raise BadValueError(f"{where}.similarity", "goes with `examples`")
    if rule.min_tokens and rule.max_tokens and rule.min_tokens > rule.max_tokens:
        raise BadValueError(where, "`min_tokens` is over `max_tokens`, so the rule can never match")


def _check_patterns(where: str, patterns: Sequence[str]) -> None:
    for at, pattern in enumerate(patterns):
        try:
            compile_search(pattern)
        except ValueError as error:
            raise BadValueError(f"{where}[{at}]", f"`{pattern}` is not an RE2 pattern: {error}") from None


def _check_earlier(where: str, names: Sequence[str], chosen: Sequence[str]) -> None:
    for name in names:
        if name not in chosen:
            raise BadValueError(where, f"no rule here chooses `{name}`; {suggest(name, chosen)}")
