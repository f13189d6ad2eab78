"""Calls to the judge, and to a model for an audit, within one hourly budget."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import msgspec

from warmgate.cache.demand import HourlyBudget
from warmgate.core.config.similar import JudgeConfig
from warmgate.core.errors import ApiError
from warmgate.dialects.answer_text import answer_text
from warmgate.dialects.endpoints import MESSAGES
from warmgate.pipeline.call import Ticket
from warmgate.pipeline.errands import Errands
from warmgate.similar.judging import read_ruling

logger = logging.getLogger("warmgate")

# On the low side in either language, so that what is set aside for a call covers it.
_BYTES_PER_TOKEN = 3


class OverBudgetError(Exception):
    pass


class Spending:
    """A call's most likely cost is set aside before it is made, and its true cost is charged after."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.budget = HourlyBudget(0)
        self._now = now
        self._set_aside = 0

    def left(self) -> float:
        return max(self.budget.limit - self._used(), 0)

    @asynccontextmanager
    async def set_aside(self, tokens: int) -> AsyncIterator[None]:
        self._set_aside += tokens
        try:
            if not await self._fits(tokens):
                raise OverBudgetError
            yield
        finally:
            self._set_aside -= tokens

    def charge(self, tokens: int) -> None:
        self.budget.charge(tokens, self._now())

    async def _fits(self, tokens: int) -> bool:
        """`tokens` have just been set aside."""
        return self._used() <= self.budget.limit

    def _used(self) -> float:
        return self.budget.limit - self.budget.remaining(self._now()) + self._set_aside


class Judge:
    def __init__(
        self, config: JudgeConfig, takes_temperature: bool, errands: Errands, spending: Spending
    ) -> None:
        self.config = config
        self._sampling = {"temperature": 0} if takes_temperature else {}
        self._errands = errands
        self._spending = spending
        self._is_failing = False

    async def says_yes(self, tenant: str, instructions: str, case: str) -> bool | None:
        """None if it gave no clear verdict. Raises OverBudgetError."""
        body = self._request(instructions, case)
        reply = await self.call(
            self._errands.ticket_for(MESSAGES, tenant, "judge"), body, self.cost_of(instructions, case)
        )
        return None if reply is None else read_ruling(answer_text(reply))

    def cost_of(self, instructions: str, case: str) -> int:
        return len(self._request(instructions, case)) // _BYTES_PER_TOKEN + self.config.max_tokens

    def _request(self, instructions: str, case: str) -> bytes:
        # As a Messages call it is translated for most upstreams, and so takes each one's own field names.
        request = {
            "model": self.config.model,
            "max_tokens": self.config.max_tokens,
            "system": instructions,
            "messages": [{"role": "user", "content": case}],
        }
        return msgspec.json.encode(request | self._sampling)

    async def call(self, ticket: Ticket, body: bytes, cost: int) -> bytes | None:
        """None if it failed. Raises OverBudgetError."""
        async with self._spending.set_aside(cost):
            try:
                reply = await self._errands.run(ticket, body)
            except ApiError as error:
                if not self._is_failing:
                    logger.warning("A judge or audit call failed: %d (%r).", error.status, error.code[:100])
                self._is_failing = True
                # A call that broke off may have been billed.
                self._spending.charge(cost if error.code in ("upstream_failed", "upstream_timeout") else 0)
                return None
            self._is_failing = False
            self._spending.charge(ticket.dialect.judge(reply).tokens or cost)
            return reply
