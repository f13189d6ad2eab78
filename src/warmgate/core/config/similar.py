"""The keys for similar questions: how they are matched, who judges the matches, and what embeds them."""

from functools import partial
from typing import Annotated, Literal

from warmgate.core.config.rules import Keyword
from warmgate.core.config.section import Section
from warmgate.core.config.values import Count, Name, Portion, Seconds, Switch, count_up_to

Match = Literal["exact", "normalized", "fuzzy", "semantic"]
# Strictest first. Each includes those before it.
MATCHES: tuple[Match, ...] = ("exact", "normalized", "fuzzy", "semantic")

Characters = Annotated[int, partial(count_up_to, most=2000)]


class OwnSimilarConfig(Section, frozen=True, kw_only=True):
    shadow: Switch | None = None
    threshold: Portion | None = None
    max_chars: Characters | None = None
    audit: Portion | None = None
    max_wrong_hits: Portion | None = None


class SimilarConfig(Section, frozen=True, kw_only=True):
    shadow: Switch = False
    threshold: Portion | None = None
    max_chars: Characters = 300
    audit: Portion = 0.02
    max_wrong_hits: Portion | None = None
    synonyms: tuple[tuple[Keyword, ...], ...] = ()
    max_questions: Annotated[int, partial(count_up_to, most=5_000_000)] = 100_000


class JudgeConfig(Section, frozen=True, kw_only=True):
    model: Name
    tokens_per_hour: Count = 200_000
    max_tokens: Count = 512
    catches: Portion = 0.8
    near_misses: Switch = True


class EmbedderConfig(Section, frozen=True, kw_only=True):
    model: Name | None = None
    deadline: Seconds = 0.1
    max_tokens: Count = 128
