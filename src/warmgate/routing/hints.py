"""Tells the other nodes where a conversation went, and asks them before its next turn.

A hint maps one of a prompt's hashes to a member's tag. What comes back is only added to the pool's tables,
so health and load count as they always do. The hints of one turn of the loop share one command.

Not every node of a path is posted: only its last, and a rung every few blocks. The next turn asks for the
rungs, for its own last few nodes, and for the one where the first turn ended.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from warmgate.routing.affinity import Placement
from warmgate.routing.pool import Pool
from warmgate.routing.prompts import Prompt, depth_within
from warmgate.stores.valkey.hints import HintBoard

_RUNG = 8
# A first turn's prefix is worth a round trip only if this many blocks of it are unknown here: 2 KB or more.
_LEAST_UNKNOWN = 16
_FRESH_SECONDS = 1.0


class _Question(NamedTuple):
    prompt: Prompt
    held: int  # the depth that some member is known here to hold
    depths: list[int]  # deepest first. Their nodes are asked for after the conversation's own key
    then: Callable[[], None]


class Hints:
    def __init__(self, pool: Pool, board: HintBoard) -> None:
        self._board = board
        self._pool = pool
        self._posted: list[int] = []
        self._keys: list[int] = []
        self._questions: list[_Question] = []
        self._is_due = False
        self._fresh: dict[int, int] = {}  # posted a moment ago, so neither posted again nor asked about
        self._fresh_since = 0.0

    def consult(self, prompt: Prompt, then: Callable[[], None]) -> bool:
        """True if the others are being asked. `then` is called when the pool knows what they do."""
        path, pool = prompt.path, self._pool
        is_new = prompt.is_first_turn and not prompt.session
        if (is_new and len(path) < _LEAST_UNKNOWN) or not prompt.root:
            return False
        own = prompt.session or prompt.opening_key()
        if (prompt.session or _last_node(prompt) or own) in self._fresh or not self._board.is_up():
            return False
        held, _ = pool.prefixes.deepest(path, pool.every_bit)
        if is_new and len(path) - held < _LEAST_UNKNOWN:
            return False
        depths = _depths_to_ask(prompt, held)
        self._keys += (own, *[path[depth - 1] for depth in depths])
        self._questions.append(_Question(prompt, held, depths, then))
        self._send_soon()
        return True

    def note(self, prompt: Prompt, placement: Placement) -> None:
        tag, posted, fresh = placement.member.tag, self._posted, self._fresh
        for node in prompt.path[placement.depth // _RUNG * _RUNG + _RUNG - 1 :: _RUNG]:
            posted += node, tag
        own = prompt.session
        if not own and prompt.opening and not prompt.is_past_opening(placement.depth):
            own = prompt.opening_key()
        for key in (own, _last_node(prompt)):
            if key and fresh.get(key) != tag:
                fresh[key] = tag
                posted += key, tag
        if posted:
            self._send_soon()

    def age(self, now: float) -> None:
        if now - self._fresh_since >= _FRESH_SECONDS:
            self._fresh, self._fresh_since = {}, now

    def _send_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._send)

    def _send(self) -> None:
        posted, keys, questions = self._posted, self._keys, self._questions
        self._posted, self._keys, self._questions, self._is_due = [], [], [], False
        if questions:
            self._board.read(posted, keys, partial(self._answer, questions))
        elif self._board.is_up():
            self._board.post(posted)

    def _answer(self, questions: list[_Question], tags: Sequence[int]) -> None:
        start = 0
        for question in questions:
            end = start + 1 + len(question.depths)
            if any(found := tags[start:end]):
                _learn(self._pool, question, found)
            start = end
            question.then()


def _last_node(prompt: Prompt) -> int:
    """The deepest that the next turn will share: its last byte closes a list that will go on."""
    depth = depth_within(prompt.size - 1)
    return prompt.path[depth - 1] if depth > 0 else 0


def _depths_to_ask(prompt: Prompt, held: int) -> list[int]:
    """From `held` itself, since the conversation may have moved to a member that now holds as much."""
    top, below = len(prompt.path), max(held - 1, 0)
    last_rung = (top - _RUNG) // _RUNG * _RUNG
    depths = [*range(top, max(top - _RUNG, below), -1), *range(last_rung, below, -_RUNG)]
    if below < (opening := depth_within(prompt.opening_size)) <= top - _RUNG:
        depths.append(opening)
        depths.sort(reverse=True)
    return depths


def _learn(pool: Pool, question: _Question, tags: Sequence[int]) -> None:
    prompt, deepest = question.prompt, question.held
    for depth, tag in zip(question.depths, tags[1:], strict=True):
        if (holder := pool.by_tag.get(tag)) is not None:
            pool.prefixes.add(prompt.path[:depth], holder.bit, 0)
            deepest = depth
            break
    table, key = (pool.sessions, prompt.session) if prompt.session else (pool.openings, prompt.opening_key())
    if (home := pool.by_tag.get(tags[0])) is not None and table.get(key) != home.number:
        table.put(key, home.number)
        # A prefix that many share has one hint, for whichever member got it last. This one holds it too.
        shared = deepest if prompt.session else min(deepest, depth_within(prompt.opening_size))
        pool.prefixes.add(prompt.path[:shared], home.bit, 0)
