"""Records whose bytes can be told from their keys, a clock, and ways to look into a disk cache."""

import hashlib
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from warmgate.core.labels import Label, Selector
from warmgate.stores.disk_cache import DiskCache, Record

MB = 1 << 20
NOW = 1_800_000_000.0
ROOT = Path(__file__).parents[2]


class Clock:
    def __init__(self):
        self.now = NOW

    def __call__(self):
        return self.now


def key_of(name):
    return hashlib.sha256(str(name).encode()).digest()


def record(name, size=1000, tenant="a", ttl=3600, **fields):
    value = random.Random(str(name)).randbytes(size)
    return Record(key_of(name), value, NOW + ttl, 0.5, Label(tenant, "m", b"12345678"))._replace(**fields)


@contextmanager
def opened(folder, max_bytes=64 * MB, clock=None):
    cache = DiskCache(folder, max_bytes, clock or Clock())
    cache.start()
    try:
        yield cache
    finally:
        cache.close()


def settle(cache):
    """Returns once everything queued so far has been committed."""
    cache.list(Selector(key=bytes(32)), 1).result()


def store(cache, records):
    for count, each in enumerate(records, 1):
        cache.put(each)
        if count % 2000 == 0:
            settle(cache)
    settle(cache)


def fetch(cache, name):
    return cache.get(key_of(name)).result()


def pages(cache):
    page = cache.hottest().result()
    yield page.records
    while page.cursor:
        page = cache.hottest(page.cursor).result()
        yield page.records


def everything(cache):
    return [each for page in pages(cache) for each in page]


def wait_until(condition):
    while not condition():
        time.sleep(0.005)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def child(*arguments):
    environment = {"PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)])}
    command = [sys.executable, "-W", "error", "-m", "tests.stores.disk_child", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
