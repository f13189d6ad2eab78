"""The keys for how documents get into a prompt."""

from typing import Literal

from msgspec import field

from warmgate.core.config.section import Section
from warmgate.core.config.values import Count, Name, Seconds

ReadFiles = Literal["auto", "always", "never"]


class OwnRetrievalConfig(Section, frozen=True, kw_only=True):
    stores: tuple[Name, ...] | None = None
    filters: dict[Name, Name] | None = None
    context_tokens: Count | None = None
    passage_tokens: Count | None = None
    read_files: ReadFiles | None = None
    latency_goal: Seconds | None = None


class RetrievalConfig(Section, frozen=True, kw_only=True):
    stores: tuple[Name, ...] = ()
    filters: dict[Name, Name] = field(default_factory=dict)
    context_tokens: Count = 8192
    passage_tokens: Count = 1200
    read_files: ReadFiles = "auto"
    latency_goal: Seconds | None = None
