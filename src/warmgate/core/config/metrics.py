"""The keys for metrics."""

from warmgate.core.config.section import Section
from warmgate.core.config.values import Switch


class MetricsConfig(Section, frozen=True, kw_only=True):
    enabled: Switch = True
    open: Switch = False  # served without the admin key
