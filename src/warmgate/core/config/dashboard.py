"""The keys of the dashboard."""

from typing import Annotated

from msgspec import Meta

from warmgate.core.config.section import Section


class DashboardConfig(Section, frozen=True, kw_only=True):
    enabled: bool = True
    recent_requests: Annotated[int, Meta(ge=0, le=1000)] = 100
