"""The keys for HTTP's versions and compression."""

from warmgate.core.config.section import Section


class HttpConfig(Section, frozen=True, kw_only=True):
    pass
