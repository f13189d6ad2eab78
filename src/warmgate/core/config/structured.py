"""The keys for structured output and shaped text."""

from functools import partial
from typing import Annotated, Literal

from msgspec import field

from warmgate.core.config.section import Section
from warmgate.core.config.values import Location, Name, Seconds, Switch, count_up_to

MAX_RETRIES = 5

StreamMode = Literal["live", "held"]
BlockType = Literal["text", "reasoning", "code", "table", "image"]
Retries = Annotated[int, partial(count_up_to, most=MAX_RETRIES, allows_zero=True)]


class OwnStructuredConfig(Section, frozen=True, kw_only=True):
    check: Switch | None = None
    retries: Retries | None = None
    retry_model: Name | None = None
    stream: StreamMode | None = None


class StructuredConfig(Section, frozen=True, kw_only=True):
    check: Switch = True
    retries: Retries = 2
    retry_model: Name | None = None
    stream: StreamMode = "live"
    schemas: Location | None = None
    formats: Switch = True


class ShapingConfig(Section, frozen=True, kw_only=True):
    max_hold: Seconds = 1.0
    blocks: dict[Name, tuple[BlockType, ...]] = field(default_factory=dict)
