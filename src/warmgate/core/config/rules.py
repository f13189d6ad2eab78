"""The keys of a rule by which one model name chooses among others."""

from functools import partial
from typing import Annotated, Literal

from warmgate.core.config.retrieval import OwnRetrievalConfig
from warmgate.core.config.section import Section
from warmgate.core.config.values import Count, Name, Portion, Switch

MAX_KEYWORD = 200
MAX_PATTERN = 1000


def _phrase(text: str, most: int) -> str:
    if not 0 < len(text) <= most:
        raise ValueError(f"must be 1 to {most} characters long")
    if not "".join(text.split()).isprintable():
        raise ValueError(f"{text[:40]!r} holds a character that is not printable")
    return text


Keyword = Annotated[str, partial(_phrase, most=MAX_KEYWORD)]
Pattern = Annotated[str, partial(_phrase, most=MAX_PATTERN)]
Language = Literal["en", "zh", "ja", "ko", "ru", "ar", "hi", "th"]


class RuleConfig(Section, frozen=True, kw_only=True):
    model: Name
    keywords: tuple[Keyword, ...] | None = None
    patterns: tuple[Pattern, ...] | None = None
    min_tokens: Count | None = None
    max_tokens: Count | None = None
    tools: Switch | None = None
    images: Switch | None = None
    languages: tuple[Language, ...] | None = None
    tenants: tuple[Name, ...] | None = None
    earlier: tuple[Name, ...] | None = None
    examples: tuple[Keyword, ...] | None = None
    similarity: Portion | None = None
    retrieval: OwnRetrievalConfig = OwnRetrievalConfig()  # no condition: it overrides the chosen model's
