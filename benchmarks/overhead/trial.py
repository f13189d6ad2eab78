"""One contender in one case: its warm-up, its timed runs, and the checks around each."""

import time
from functools import partial

from . import checks, client
from .calls import Call, new_tag
from .cases import Api, Caching, Case
from .results import Latency, Throughput
from .testbed import Bench, Server
from .upstream import Mode
from .wrk import Load

CONNECTIONS = 32
_WARM_UP_SECONDS = 0.3
_REPEATED_BODIES = 3


def load_mode(case: Case) -> Mode:
    if case.schema:
        return Mode.PACED_JSON if case.stream else Mode.JSON
    if case.stream:
        return Mode.PACED_STREAM
    return Mode.MESSAGES if case.api is Api.MESSAGES else Mode.CHAT


def latency_mode(case: Case) -> Mode:
    """A paced stream's duration is the upstream's own, so a stream of one event stands in for it."""
    if not case.stream:
        return load_mode(case)
    return Mode.SHORT_JSON if case.schema else Mode.SHORT_STREAM


def direct_latency(bench: Bench, case: Case, call: Call, seconds: float) -> Latency:
    bench.set_mode(latency_mode(case))
    load = bench.load(call, port=bench.upstream_port, tag=new_tag(), seconds=seconds, connections=1)
    checks.check_load(load, reply_bytes=0)
    return Latency.of(load.latencies)


class Trial:
    def __init__(self, bench: Bench, server: Server, case: Case, call: Call) -> None:
        self.server = server
        self.name = server.contender.name
        self._bench, self._case, self._call = bench, case, call
        self._hits = server.contender.caches and case.caching is Caching.HIT
        self._stores = server.contender.caches and case.caching is Caching.STORE
        self._reply_bytes = 0
        self._conversations_tag, self._sent = new_tag(), 0

    def warm_up(self) -> None:
        """Fill the cache and the connection pool, set off lazy imports, and inspect a reply."""
        self._bench.set_mode(load_mode(self._case))
        self._reply_bytes = len(self._ask(self._call.numbered(new_tag(), 0)).body)
        self.server.settled_cpu_seconds()
        self._checked_load(new_tag(), _WARM_UP_SECONDS, CONNECTIONS, self._reply_bytes)
        if self._case.stream and not self._hits:
            self.server.settled_cpu_seconds()
            checks.check_paced(self._ask(self._call.numbered(new_tag(), 0)))
        self._finish()

    def throughput(self, seconds: float, is_confined: bool = True) -> Throughput:
        self._bench.set_mode(load_mode(self._case))
        tag = new_tag()
        cpu_before = self.server.settled_cpu_seconds()
        load = self._checked_load(tag, seconds, CONNECTIONS, self._reply_bytes)
        cpu_seconds = self._finish() - cpu_before
        if is_confined:
            checks.check_confined(self.server.pid, self._bench.contender_core)
        if self._stores:
            self._check_stored(tag, load.sent)
        return Throughput(load.completed, load.seconds, cpu_seconds)

    def latency(self, seconds: float) -> Latency:
        self._bench.set_mode(latency_mode(self._case))
        reply_bytes = 0 if self._case.stream else self._reply_bytes
        load = self._checked_load(new_tag(), seconds, 1, reply_bytes)
        self._finish()
        return Latency.of(load.latencies)

    def _ask(self, call: Call) -> client.Reply:
        reply = client.send(self.server.port, call)
        checks.check_reply(self._case, reply, self.server.contender.proof_header)
        return reply

    def _checked_load(self, tag: str, seconds: float, connections: int, reply_bytes: int) -> Load:
        before = self._bench.upstream_counts()
        load = self._load(tag, seconds, connections)
        after = self._bench.upstream_counts()
        checks.check_load(load, reply_bytes)
        checks.check_forwarded(
            requests=after.requests - before.requests,
            received_bytes=after.received_bytes - before.received_bytes,
            expected=0 if self._hits else load.completed,
            body_bytes=sum(map(len, self._call.bodies)) // len(self._call.bodies),
        )
        return load

    def _load(self, tag: str, seconds: float, connections: int) -> Load:
        run = partial(
            self._bench.load, self._call, port=self.server.port, seconds=seconds, connections=connections
        )
        if not self._case.conversations:
            return run(tag=tag)
        # They go on from run to run. Starting them all anew would weigh most on the slowest contender.
        load = run(tag=self._conversations_tag, after=self._sent)
        self._sent += load.sent
        return load

    def _finish(self) -> float:
        """Wait out deferred work, so that it is charged to this run and disturbs no other."""
        if self._stores:
            time.sleep(self.server.contender.write_behind_seconds)
        return self.server.settled_cpu_seconds()

    def _check_stored(self, tag: str, sent: int) -> None:
        # The latest bodies, since a bounded cache may rightly have dropped the early ones.
        before = self._bench.upstream_counts().requests
        for serial in range(1, sent + 1)[-_REPEATED_BODIES:]:
            self._ask(self._call.numbered(tag, serial))
        checks.require(self._bench.upstream_counts().requests == before, "a repeated body was not a hit")
