"""The keys for audit."""

from warmgate.core.config.section import Section


class AuditConfig(Section, frozen=True, kw_only=True):
    pass
