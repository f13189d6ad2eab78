"""The keys for metrics."""

from warmgate.core.config.section import Section


class MetricsConfig(Section, frozen=True, kw_only=True):
    enabled: bool = True
    open: bool = False  # served without the admin key
