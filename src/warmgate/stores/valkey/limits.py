"""The cluster's count of what each key and tenant holds, has used and has spent."""

import asyncio
import hashlib
from collections.abc import Iterable, Sequence
from datetime import date
from enum import IntEnum
from typing import NamedTuple

from warmgate.core.units import DAY
from warmgate.stores.spending import Share
from warmgate.stores.valkey.connection import Reply
from warmgate.stores.valkey.limit_scripts import EXCHANGE, FORMAT_VERSION, RESTORE
from warmgate.stores.valkey.link import Link


class Claim(NamedTuple):
    """A request's entry, or what a call upstream sets aside."""

    is_request: bool
    tokens: int = 0
    dollars: float = 0.0


class Verdict(IntEnum):
    GRANTED = ord("+")
    NO_SLOT = ord("s")
    NO_REQUEST = ord("r")
    NO_TOKENS = ord("t")
    RESERVED = ord("d")
    SPENT = ord("x")


class Report(NamedTuple):
    """A node's word on one account, in the script's order. With it the node gives up all that is spare."""

    rpm: int  # 0 for none, as are the next two
    tpm: int
    concurrency: int
    budget: float  # below 0 for none
    nodes: int
    insists: bool  # on spending that has been restored from a ledger
    slots: int
    dollars: float
    own_spent: float
    known_spent: float
    owed_requests: float  # below 0 for what comes back unused
    owed_tokens: float
    known_requests: float  # in case Valkey has lost its own figures
    known_tokens: float
    want_requests: int
    want_tokens: int
    want_slots: int
    want_dollars: float


class Grant(NamedTuple):
    verdicts: list[Verdict]
    may_keep: bool  # this node need not tell at once of what it frees
    others_keep: bool
    others_hold: bool
    recalls: bool  # the other nodes should report now
    requests_used: float
    tokens_used: float
    spent: float
    reserved: float
    requests: float
    tokens: float
    slots: float
    dollars: float


class Period(NamedTuple):
    name: str
    is_daily: bool

    @property
    def kept_seconds(self) -> int:
        return int(2 * DAY if self.is_daily else 33 * DAY)

    @classmethod
    def of(cls, today: date, is_daily: bool) -> "Period":
        return cls(today.isoformat()[: 10 if is_daily else 7], is_daily)


class LimitStore:
    """Each method raises ValkeyError."""

    def __init__(self, link: Link, node: str) -> None:
        self._link, self._node = link, node

    async def exchange(
        self, account: str, period: Period, report: Report, claims: Sequence[Claim]
    ) -> Grant | None:
        """None, with nothing changed, if the report insists in vain."""
        keys = self._key(account, "leases"), self._key(account, period.name)
        return grant_in(await self._link.run(EXCHANGE, keys, words_of(self._node, period, report, claims)))

    async def restore(self, today: date, shares: Iterable[Share]) -> None:
        """Makes sure that these are counted, whichever period their budgets have."""
        periods = Period.of(today, True), Period.of(today, False)
        await asyncio.gather(
            *(self._restore(share.account, period, [share], False) for share in shares for period in periods)
        )

    async def restore_whole(self, account: str, period: Period, shares: list[Share]) -> bool:
        """For all that a ledger has on an account. True if Valkey had not been told that before."""
        return bool(await self._restore(account, period, shares, True))

    async def spent(self, accounts: Iterable[tuple[str, Period]]) -> list[float]:
        keys = (self._key(account, period.name) for account, period in accounts)
        found = await asyncio.gather(*(self._link.send(b"HMGET", key, b"total", b"floor") for key in keys))
        return [max(float(total or 0), float(floor or 0)) for total, floor in found]

    def _restore(self, account: str, period: Period, shares: list[Share], is_whole: bool) -> Reply:
        words = [b"%d" % period.kept_seconds, b"%d" % is_whole]
        for share in shares:
            if dollars := share.today if period.is_daily else share.this_month:
                words += share.source.encode(), b"%r" % dollars
        return self._link.run(RESTORE, [self._key(account, period.name)], words)

    def _key(self, account: str, part: str) -> bytes:
        # A tenant's name may hold the braces that choose a slot.
        tag = hashlib.sha256(account.encode(errors="surrogatepass")).hexdigest()[:32]
        return self._link.key(f"limits{FORMAT_VERSION}:{{{tag}}}:{part}")


def words_of(node: str, period: Period, report: Report, claims: Sequence[Claim]) -> list[bytes]:
    figures = (period.kept_seconds, *report, *(figure for claim in claims for figure in claim))
    return [node.encode(), *(b"%.17g" % figure for figure in figures)]


def grant_in(reply: Sequence[bytes]) -> Grant | None:
    if not reply:
        return None
    may_keep, others_keep, others_hold, recalls = map(bool, reply[1:5])
    verdicts = list(map(Verdict, reply[0]))
    return Grant(verdicts, may_keep, others_keep, others_hold, recalls, *map(float, reply[5:]))
