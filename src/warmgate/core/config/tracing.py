"""The keys for tracing."""

from warmgate.core.config.section import Section


class TracingConfig(Section, frozen=True, kw_only=True):
    pass
