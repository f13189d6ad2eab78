"""The keys of a rule by which one model name chooses among others."""

from warmgate.core.config.section import Section
from warmgate.core.config.values import Name


class RuleConfig(Section, frozen=True, kw_only=True):
    model: Name
