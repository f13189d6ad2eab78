"""Processes for the disk cache's tests to kill, or to give a full disk."""

import itertools
import json
import logging
import resource
import sys
from pathlib import Path

from tests.stores.disk_support import MB, Clock, fetch, opened, record, settle, store, wait_until
from warmgate.core.labels import Selector

CRASH_BUDGET = 8 * MB


def crash_record(name):
    run, batch, index = name
    return record(name, size=(200, 1500, 20_000)[index % 3], tenant=f"{run}.{batch}.{index % 2}/{index}")


def write_and_purge(folder, run):
    with opened(folder, CRASH_BUDGET) as cache:
        previous = None
        for batch in itertools.count():
            for index in range(40):
                cache.put(crash_record((int(run), batch, index)))
            purge = cache.purge(Selector(tenant=f"{run}.{batch}.0/*"))
            # One purge stays in flight, so that the kill finds the thread at work.
            if previous:
                print(f"{run}.{batch - 1}.0", previous.result(), flush=True)
            previous = purge


def fill_the_disk(folder, ending):
    logging.basicConfig(stream=sys.stdout, format="%(levelname)s %(message)s")
    clock, limits = Clock(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with opened(folder, clock=clock) as cache:
        store(cache, [record("old"), record("secret", tenant="secret")])
        cache.set_pinned(Selector(), False).result()
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        if ending != "purge":
            store(cache, [record("old", value=b"newer"), *(record(index) for index in range(500))])
        cache.purge(Selector(tenant="secret")).result()
        store(cache, [record("later")])
        seen = {"state": cache.stats().state, "served": [fetch(cache, "old"), fetch(cache, "later")]}
        if ending == "recover":
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            clock.now += 60
            wait_until(lambda: cache.stats().state == "ok")
            cache.put(record("recovered"))
            settle(cache)
    print(json.dumps(seen))


if __name__ == "__main__":
    {"crash": write_and_purge, "full": fill_the_disk}[sys.argv[1]](Path(sys.argv[2]), sys.argv[3])
