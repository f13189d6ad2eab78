"""The cache's second tier: SQLite, written behind by one thread, behind a Bloom filter."""

from warmgate.stores.disk_cache.cache import DiskCache, has_files
from warmgate.stores.disk_cache.records import Cursor, DiskStats, Listed, Page, Record, Use

__all__ = ["Cursor", "DiskCache", "DiskStats", "Listed", "Page", "Record", "Use", "has_files"]
