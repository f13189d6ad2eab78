"""Which page to move, and when pages go back to the system. This module decides; the arena acts.

Eviction follows one order across all classes, so it frees chunks wherever its victims lie. As soon as a class
has a page's worth of them, its emptiest page can be vacated without evicting anything more. A starved class
therefore waits for about a page of evictions, and no class wastes more than a page while memory is short.
"""

from warmgate.cache.engine.arena import Arena

_CANDIDATES = 32
_RELEASE_BELOW_SHARE = 0.2


def page_to_vacate(arena: Arena) -> int:
    """A page whose chunks all fit elsewhere in its class, or 0."""
    while arena.loose_classes:
        size_class = min(arena.loose_classes)
        if arena.free_chunks[size_class] >= arena.classes.per_page[size_class]:
            return min(arena.open_pages[size_class][-_CANDIDATES:], key=arena.chunks_used.__getitem__)
        arena.loose_classes.remove(size_class)
    return 0


def is_mostly_free(arena: Arena, live_bytes: int) -> bool:
    return live_bytes < arena.resident_bytes * _RELEASE_BELOW_SHARE
