"""Use the gateway's cache by itself: it stays within its memory, and keeps what is pinned."""

import os
from contextlib import closing

from warmgate.cache import Cache

with closing(Cache(max_bytes=1 << 20)) as cache:
    cache.set(b"greeting", b"hello", ttl=60, pinned=True)
    for number in range(3000):
        cache.set(b"filler %d" % number, os.urandom(1000))

    print(f"{len(cache)} of 3001 entries fit in 1 MB")
    print("greeting:", cache.get(b"greeting").decode())
