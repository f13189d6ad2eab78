"""The keys for tracing: where spans go, and of how many calls."""

from functools import partial
from typing import Annotated

from msgspec import field

from warmgate.core.config.section import Section
from warmgate.core.config.values import (
    HeaderName,
    HeaderValue,
    Location,
    Name,
    Portion,
    Seconds,
    Url,
    count_up_to,
)


class TracingConfig(Section, frozen=True, kw_only=True):
    endpoint: Url | None = None  # tracing is off without one
    headers: dict[HeaderName, HeaderValue] = field(default_factory=dict)
    ca_file: Location | None = None
    sample: Portion = 1.0
    service_name: Name = "warmgate"
    timeout: Seconds = 10.0
    max_queued: Annotated[int, partial(count_up_to, most=100_000)] = 4096
