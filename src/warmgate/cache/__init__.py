"""A thread-safe cache of bytes with a memory limit that holds."""

from warmgate.cache.engine.cache import Cache
from warmgate.cache.engine.reports import Branch, EntryInfo, Stats, Use
from warmgate.core.labels import Label, Selector

__all__ = ["Branch", "Cache", "EntryInfo", "Label", "Selector", "Stats", "Use"]
