"""The keys for metrics."""

from warmgate.core.config.section import Section


class MetricsConfig(Section, frozen=True, kw_only=True):
    pass
