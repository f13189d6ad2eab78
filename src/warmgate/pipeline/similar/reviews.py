"""What the judge looks at in the background: near misses, and audits of matches."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import msgspec

from warmgate.core.tasks import Tasks
from warmgate.core.units import MB
from warmgate.dialects.answer_text import answer_text, streamed_text
from warmgate.pipeline.similar.evidence import Evidence, Match
from warmgate.pipeline.similar.judge import Judge, OverBudgetError, Spending
from warmgate.pipeline.similar.search import Search
from warmgate.similar.governor import is_evidence
from warmgate.similar.judging import SAME_ANSWER, SAME_QUESTION, about_answers, about_questions
from warmgate.similar.verdicts import Pair, Ruling

MAX_WAITING = 64
# A waiting audit holds its request.
MAX_AUDITED_REQUEST = 1 * MB
_AT_ONCE = 4
# Near misses leave this share of the budget and of the queue to audits, on which the bound rests.
_KEPT_FOR_AUDITS = 0.5

_Review = Callable[[Judge], Coroutine[Any, Any, str]]


class Reviews:
    def __init__(self, evidence: Evidence, spending: Spending, tasks: Tasks) -> None:
        self.judge: Judge | None = None
        self.outcomes: Counter[str] = Counter()
        self.waiting = 0
        self.spending = spending
        self._evidence = evidence
        self._tasks = tasks
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._under_review: set[Pair] = set()
        self._random = random.Random().random

    def after_miss(self, search: Search) -> None:
        if self.judge is None or not self.judge.config.near_misses or (near := search.near_miss) is None:
            return
        if self.spending.left() < _KEPT_FOR_AUDITS * self.judge.config.tokens_per_hour:
            self.outcomes["over_budget"] += 1
        elif self.waiting >= _KEPT_FOR_AUDITS * MAX_WAITING:
            self.outcomes["dropped"] += 1
        elif (pair := search.pair_with(near)) not in self._under_review:
            self._under_review.add(pair)
            case = about_questions(near.held.question.text, search.question.text)
            self._begin(partial(self._rule_on, search.tenant, pair, case), pair)

    def after_hit(self, match: Match) -> None:
        if self._is_drawn(match):
            self._begin(partial(self._ask_again, match))

    def after_holding_back(self, match: Match, fresh: bytes) -> None:
        if self._is_drawn(match):
            self._begin(partial(self._compare, match, fresh))

    def _is_drawn(self, match: Match) -> bool:
        keyed = match.search.keyed
        if self.judge is None or keyed.request_bytes > MAX_AUDITED_REQUEST:
            return False
        return is_evidence(
            self._evidence.awaits_proof(match), self._random(), keyed.route.cache.similar.audit
        )

    def _begin(self, review: _Review, pair: Pair | None = None) -> None:
        if self.waiting >= MAX_WAITING:
            self.outcomes["dropped"] += 1
        else:
            self.waiting += 1
            self._tasks.spawn(self._run(review, pair))

    async def _run(self, review: _Review, pair: Pair | None) -> None:
        try:
            async with self._turns:
                if self.judge is not None:
                    outcome = await review(self.judge)
                    self.outcomes[outcome] += 1
        except OverBudgetError:
            self.outcomes["over_budget"] += 1
        finally:
            self.waiting -= 1
            if pair is not None:
                self._under_review.discard(pair)

    async def _rule_on(self, tenant: str, pair: Pair, case: str, judge: Judge) -> str:
        if (is_same := await judge.says_yes(tenant, SAME_QUESTION, case)) is None:
            return "no_verdict"
        self._evidence.note_ruling(pair, Ruling.APPROVED if is_same else Ruling.REFUSED)
        return "approved" if is_same else "refused"

    async def _ask_again(self, match: Match, judge: Judge) -> str:
        call = match.search.keyed.call
        assert call.envelope is not None
        if not (cached := await _text_of(match, match.entry.body)):
            return "no_verdict"
        fields = {name: raw for name, raw in call.envelope.fields.items() if not name.startswith("stream")}
        # No answer is bought that the judge could not then afford to read.
        async with self.spending.set_aside(judge.cost_of(SAME_ANSWER, _case_of(match, cached, cached))):
            fresh = await judge.call(call.ticket, msgspec.json.encode(fields), match.found.held.tokens)
        return await self._audit(match, cached, await asyncio.to_thread(answer_text, fresh or b""), judge)

    async def _compare(self, match: Match, fresh: bytes, judge: Judge) -> str:
        return await self._audit(
            match, await _text_of(match, match.entry.body), await _text_of(match, fresh), judge
        )

    async def _audit(self, match: Match, cached: str, fresh: str, judge: Judge) -> str:
        if not (cached and fresh):
            return "no_verdict"
        is_right = await judge.says_yes(match.search.tenant, SAME_ANSWER, _case_of(match, cached, fresh))
        if is_right is None:
            return "no_verdict"
        self._evidence.note_audit(match, not is_right)
        return "audited"


async def _text_of(match: Match, answer: bytes) -> str:
    """`answer` is in the shape that the caller asked for."""
    call = match.search.keyed.call
    read = partial(streamed_text, call.ticket.dialect.api) if call.stream else answer_text
    return await asyncio.to_thread(read, answer)


def _case_of(match: Match, cached: str, fresh: str) -> str:
    return about_answers(match.found.held.question.text, cached, match.search.question.text, fresh)
