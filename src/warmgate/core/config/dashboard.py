"""The keys for dashboard."""

from warmgate.core.config.section import Section


class DashboardConfig(Section, frozen=True, kw_only=True):
    pass
