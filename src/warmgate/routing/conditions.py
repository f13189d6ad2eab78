"""What a rule can ask of a request. Each kind of condition is a key of `RuleConfig`."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from warmgate.core.config.rules import RuleConfig
from warmgate.dialects.conversation import Conversation
from warmgate.routing.keywords import Wording
from warmgate.routing.languages import language_of

# The cosine between the user's last words and each example phrase. Empty if the embedder gave none.
Likeness = Mapping[str, float]
# Takes a tenant and its text.
Liken = Callable[[str, str], Awaitable[Likeness]]
DEFAULT_SIMILARITY = 0.5


class Facts:
    """One request. Each fact is worked out once, and only if a rule asks for it."""

    def __init__(
        self, conversation: Conversation, tenant: str, earlier: str | None, likeness: Likeness | None
    ) -> None:
        self.conversation = conversation
        self.tenant = tenant
        self.earlier = earlier
        self.likeness = likeness
        self.lacked_likeness = False

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.conversation.last_user_text)

    @cached_property
    def language(self) -> str | None:
        return language_of(self.conversation.last_user_text)


class Finding(NamedTuple):
    holds: bool
    reason: str


class Condition(Protocol):
    def judge(self, facts: Facts) -> Finding: ...


class _Keywords:
    def __init__(self, keywords: tuple[str, ...]) -> None:
        self._keywords = {keyword: Wording(keyword) for keyword in keywords}

    def judge(self, facts: Facts) -> Finding:
        for keyword, wording in self._keywords.items():
            if wording in facts.wording:
                return Finding(True, f"the text has the keyword `{keyword}`")
        return Finding(False, "the text has none of the keywords")


class _Patterns:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._searches = {pattern: compile_search(pattern) for pattern in patterns}

    def judge(self, facts: Facts) -> Finding:
        text = facts.conversation.last_user_text.encode()
        for pattern, search in self._searches.items():
            if search(text):
                return Finding(True, f"the text matches `{pattern}`")
        return Finding(False, "the text matches none of the patterns")


def compile_search(pattern: str) -> Callable[[bytes], object]:
    """A search of UTF-8 in linear time. Raises ValueError for a bad pattern."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        search: Callable[[bytes], object] = re2.compile(pattern.encode(), options).search
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None
    return search


class _MinTokens(NamedTuple):
    least: int

    def judge(self, facts: Facts) -> Finding:
        holds = facts.conversation.tokens >= self.least
        return Finding(holds, f"{_size(facts)}, {'at least' if holds else 'under'} {self.least:,}")


class _MaxTokens(NamedTuple):
    most: int

    def judge(self, facts: Facts) -> Finding:
        holds = facts.conversation.tokens <= self.most
        return Finding(holds, f"{_size(facts)}, {'at most' if holds else 'over'} {self.most:,}")


def _size(facts: Facts) -> str:
    return f"the prompt's tokens come to about {facts.conversation.tokens:,}"


class _Has(NamedTuple):
    noun: str
    read: Callable[[Facts], bool]
    wanted: bool

    def judge(self, facts: Facts) -> Finding:
        has = self.read(facts)
        return Finding(has == self.wanted, f"the request has {'' if has else 'no '}{self.noun}")


class _OneOf(NamedTuple):
    noun: str
    read: Callable[[Facts], str | None]
    wanted: tuple[str, ...]

    def judge(self, facts: Facts) -> Finding:
        value = self.read(facts)
        if value is None:
            return Finding(False, f"no {self.noun} is known")
        holds = value in self.wanted
        return Finding(holds, f"the {self.noun} is `{value}`{'' if holds else ', which is not listed'}")


class _Examples(NamedTuple):
    phrases: tuple[str, ...]
    least: float

    def judge(self, facts: Facts) -> Finding:
        facts.lacked_likeness = facts.likeness is None
        if (likeness := facts.likeness) is None:
            return Finding(False, "only a running gateway compares a text with the examples")
        if not likeness:
            return Finding(False, "the embedder gave no vector for the text in time")
        cosine, phrase = max((likeness.get(phrase, -1.0), phrase) for phrase in self.phrases)
        holds = cosine >= self.least
        measure = f"{cosine:.2f}, {'at least' if holds else 'under'} {self.least:g}"
        return Finding(holds, f"the nearest example, `{phrase}`, has a similarity of {measure}")


# Cheapest first: a rule is left at the first condition that fails.
_KINDS: Mapping[str, Callable[[Any], Condition]] = MappingProxyType(
    {
        "tenants": partial(_OneOf, "tenant", attrgetter("tenant")),
        "earlier": partial(_OneOf, "earlier route", attrgetter("earlier")),
        "tools": partial(_Has, "tools", attrgetter("conversation.has_tools")),
        "keywords": _Keywords,
        "patterns": _Patterns,
        "languages": partial(_OneOf, "language", attrgetter("language")),
        "images": partial(_Has, "images", attrgetter("conversation.has_images")),
        "min_tokens": _MinTokens,
        "max_tokens": _MaxTokens,
    }
)


def settings_of(rule: RuleConfig) -> dict[str, object]:
    """The conditions that a rule sets, by key."""
    return {key: value for key in (*_KINDS, "examples") if (value := getattr(rule, key)) is not None}


def conditions_of(rule: RuleConfig) -> list[Condition]:
    conditions = [_KINDS[key](value) for key, value in settings_of(rule).items() if key in _KINDS]
    if rule.examples:  # last of all, since it takes a call to the embedder
        least = DEFAULT_SIMILARITY if rule.similarity is None else rule.similarity
        conditions.append(_Examples(rule.examples, least))
    return conditions
