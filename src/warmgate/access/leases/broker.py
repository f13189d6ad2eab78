"""Carries meters' reports to Valkey, one at a time for each, with the claims that have come meanwhile.

A claim that is refused while other nodes keep spare leases is asked again once those have been recalled.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from warmgate.access.leases.cut_off import Fallback, Refusal
from warmgate.access.leases.meter import LeasedMeter, Waiting
from warmgate.access.leases.restorer import Restorer
from warmgate.core.clock import Clock
from warmgate.core.errors import ApiError
from warmgate.core.tasks import Tasks
from warmgate.stores.cluster import Cluster
from warmgate.stores.shared_spending import SharedLedger
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.journal import Entry
from warmgate.stores.valkey.limits import Claim, Grant, LimitStore, Report, Verdict

_SWEEPS_A_ROUND = 4
_CLAIMS_AT_ONCE = 256
# In sum longer than a round, in which even a node that missed the recall reports.
_PAUSES = 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6
# A journal entry is one of these, which a new format would not reuse, and an account.
_RECALL, _RESTORE = b"1r", b"1s"


@dataclass(slots=True)
class _Waiter:
    claim: Claim
    caller: Waiting
    is_granted: asyncio.Future[bool]
    looks: int = 0


@dataclass(slots=True)
class _Line:
    """A meter that is in use."""

    meter: LeasedMeter
    waiters: list[_Waiter] = field(default_factory=list)
    is_due: bool = False
    is_running: bool = False
    has_recalled: bool = False  # since the last sweep


class Broker:
    def __init__(self, cluster: Cluster, ledger: SharedLedger, clock: Clock) -> None:
        self.clock = clock
        self.store = LimitStore(cluster.valkey, cluster.node)
        self._cluster = cluster
        self._journal = cluster.journal("limits", length=2000)
        self._restorer = Restorer(cluster, self.store, ledger, clock, self._ask_for_shares)
        self._fallback = Refusal if cluster.config.limits_when_cut_off == "refuse" else Fallback
        self._lines: dict[str, _Line] = {}
        self._sweeps = 0
        self._is_closing = False
        self._tasks = Tasks()

    @property
    def nodes(self) -> int:
        return self._cluster.nodes

    async def open(self) -> None:
        self._cluster.valkey.watchers.append(lambda is_up: self._wake_all())
        await self._journal.follow(self)

    async def close(self) -> None:
        """Hands back what is spare, so that the other nodes need not wait for it to expire."""
        self._is_closing = True
        await self._tasks.close()
        meters = [line.meter for line in self._lines.values()]
        await asyncio.gather(*map(self._hand_back, meters))

    def wake(self, meter: LeasedMeter) -> None:
        line = self._line_of(meter)
        line.is_due = True
        self._start(line)

    async def claim(self, meter: LeasedMeter, claim: Claim, caller: Waiting) -> bool:
        waiter = _Waiter(claim, caller, asyncio.get_running_loop().create_future())
        self._queue(meter, [waiter])
        return await waiter.is_granted

    def check_deadlines(self, now: float) -> None:
        self._sweeps += 1
        # Each line has its own sweep for ending a round, so that they do not all report at once.
        for account, line in list(self._lines.items()):
            meter, line.has_recalled = line.meter, False
            if (self._sweeps + hash(account)) % _SWEEPS_A_ROUND == 0:
                if meter.is_at_rest and not line.is_running:
                    meter.end_lease()
                    del self._lines[account]
                    continue
                meter.demand.end_round()
            elif not meter.has_news:
                continue
            self.wake(meter)

    # The journal

    async def start_over(self) -> None:
        self._restorer.doubt_all()
        self._wake_all()
        if not self._is_closing:
            self._tasks.spawn(self._restorer.offer(None))

    async def apply(self, entry: Entry) -> None:
        kind, account = entry.payload[:2], entry.payload[2:].decode(errors="replace")
        if entry.is_own or self._is_closing or kind not in (_RECALL, _RESTORE):
            return
        if (line := self._lines.get(account)) is not None:
            self.wake(line.meter)
        if kind == _RESTORE:
            self._tasks.spawn(self._restorer.offer(account))

    def _ask_for_shares(self, account: str) -> None:
        self._journal.tell(_RESTORE + account.encode(errors="replace"))

    # Reports

    def _line_of(self, meter: LeasedMeter) -> _Line:
        if (line := self._lines.get(meter.account)) is None:
            line = self._lines[meter.account] = _Line(meter)
        return line

    def _start(self, line: _Line) -> None:
        if not (line.is_running or self._is_closing):
            line.is_running = True
            self._tasks.spawn(self._run(line))

    def _wake_all(self) -> None:
        for line in self._lines.values():
            self.wake(line.meter)

    def _queue(self, meter: LeasedMeter, waiters: list[_Waiter]) -> None:
        if undecided := [each for each in waiters if not self._decide_here(meter, each)]:
            line = self._line_of(meter)
            line.waiters += undecided
            self._start(line)  # if a report is under way, its grant may do

    def _decide_here(self, meter: LeasedMeter, waiter: _Waiter) -> bool:
        now = self.clock.monotonic()
        if waiter.is_granted.done():
            return True
        if waiter.caller.done:
            waiter.is_granted.set_result(False)
            return True
        try:
            if meter.covers(waiter.claim, now):
                meter.take(waiter.claim, now)
                waiter.is_granted.set_result(True)
        except ApiError as error:
            waiter.is_granted.set_exception(error)
        return waiter.is_granted.done()

    async def _run(self, line: _Line) -> None:
        try:
            while line.is_due or line.waiters:
                line.is_due = False
                await self._exchange(line)
                line.waiters = [each for each in line.waiters if not self._decide_here(line.meter, each)]
        finally:
            line.is_running = False

    async def _exchange(self, line: _Line) -> None:
        meter, waiters = line.meter, line.waiters[:_CLAIMS_AT_ONCE]
        del line.waiters[:_CLAIMS_AT_ONCE]
        claims = [waiter.claim for waiter in waiters]
        meter.turn_day(self.clock.wall())
        report = meter.report(self.clock.monotonic(), self.nodes, claims)
        try:
            grant = await self._restorer.exchange(meter, report, claims)
        except ValkeyError:
            await self._cut_off(meter, report)
            line.waiters[:0] = waiters
        else:
            meter.hear(grant, claims, self.clock.monotonic())
            if grant.recalls and not line.has_recalled:
                line.has_recalled = True
                self._journal.tell(_RECALL + meter.account.encode(errors="replace"))
            self._answer(meter, waiters, grant)

    async def _cut_off(self, meter: LeasedMeter, report: Report) -> None:
        if meter.fallback is None and meter.budget is not None:
            await self._restorer.read(meter)  # the share is of what is left
        meter.hear_nothing(report, self._fallback(self.nodes))

    def _answer(self, meter: LeasedMeter, waiters: list[_Waiter], grant: Grant) -> None:
        now = self.clock.monotonic()
        later: dict[float, list[_Waiter]] = {}
        for waiter, verdict in zip(waiters, grant.verdicts, strict=True):
            if waiter.is_granted.done():
                if verdict is Verdict.GRANTED:
                    meter.give_back(waiter.claim, now)
            elif verdict is Verdict.GRANTED:
                waiter.is_granted.set_result(True)
            elif _deserves_another_look(waiter.looks, verdict, grant):
                later.setdefault(_PAUSES[waiter.looks], []).append(waiter)
                waiter.looks += 1
            else:
                waiter.is_granted.set_exception(meter.refusal(waiter.claim, verdict, grant.reserved, now))
        for pause, group in later.items():
            asyncio.get_running_loop().call_later(pause, self._queue, meter, group)

    async def _hand_back(self, meter: LeasedMeter) -> None:
        report = meter.report(self.clock.monotonic(), self.nodes, ())
        last = report._replace(insists=False, slots=0, dollars=0.0)
        last = last._replace(want_requests=0, want_tokens=0, want_slots=0, want_dollars=0.0)
        with suppress(ValkeyError):  # then it expires
            await self.store.exchange(meter.account, meter.period, last, ())


def _deserves_another_look(looks: int, verdict: Verdict, grant: Grant) -> bool:
    if verdict is Verdict.SPENT or looks >= len(_PAUSES):
        return False
    # A caller may have had its answer from another node, whose word of that is still on its way.
    may_be_ending = grant.others_hold and verdict in (Verdict.NO_SLOT, Verdict.RESERVED)
    return grant.others_keep or (may_be_ending and looks < 2)
