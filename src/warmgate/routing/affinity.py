"""How much of a prompt each member is thought to hold, and how much that is worth.

Reading a prefix again costs more than this call's wait: it delays the calls behind it, and evicts what others
would reuse. So a conversation's own prefix is worth many times its tokens. What comes before the model's
first turn may be anybody's, and a copy of it then serves many. It is worth less, and less again as work piles
up on its holder. Any prefix loses worth with the number of conversations that share it and its holder's load.

A conversation only grows. A prompt that matches at a node and is no longer than the last one that did belongs
to another, and is counted in `Pool.sharing`.
"""

from collections.abc import Hashable, Mapping, Sequence

from msgspec import Struct

from warmgate.routing.pool import Member, Pool
from warmgate.routing.prompts import Prompt

_WORTH, _WORTH_OF_AN_OPENING = 256.0, 16.0
SLOW = 4.0  # times the fastest member's wait; a prefix held by a slower one is worth less
_FEW_SHARERS = 8
_CHEAP_TO_COPY = 1024.0  # tokens
# So that a prefix which everybody shares reaches the other members in light traffic too.
_IDLE_EXCESS = 0.02
# Keeps a short conversation from moving for a difference in speed that is only noise.
_LEAST_TOKENS = 256.0
_MOST_SHARERS = 1024
# Of leaving a sole holder that keeps pace.
LEAST_PENALTY = _WORTH * _LEAST_TOKENS


class Placement(Struct, gc=False):
    member: Member
    depth: int  # of the prompt's path that it holds
    node: int


class Holdings(Struct, gc=False):
    depths: list[int]
    tokens: list[float]
    node: int  # the deepest that any member holds, or the session; 0 if there is none
    is_own: bool  # to this conversation


def holdings_of(pool: Pool, members: Sequence[Member], prompt: Prompt) -> Holdings:
    path, bits = prompt.path, [member.bit for member in members]
    others = sum(bits)
    depth, holders = pool.prefixes.deepest(path, others)
    count = len(members)
    holdings = Holdings(
        [depth] * count,
        [prompt.tokens_at(depth)] * count,
        depth and path[depth - 1],
        prompt.is_past_opening(depth),
    )
    while others := others & ~holders:
        depth, holders = pool.prefixes.deepest(path[: depth - 1], others)
        tokens = prompt.tokens_at(depth)
        for at, bit in enumerate(bits):
            if bit & holders:
                holdings.depths[at], holdings.tokens[at] = depth, tokens
    if prompt.session:
        _credit(holdings, members, pool.sessions.get(prompt.session), prompt.session, prompt.tokens)
    if not (holdings.is_own or prompt.is_first_turn):  # a short first turn ends within a block
        key = prompt.opening_key()
        _credit(holdings, members, pool.openings.get(key), key, max(holdings.tokens) + 1)
    return holdings


def _credit(holdings: Holdings, members: Sequence[Member], number: int, node: int, tokens: float) -> None:
    for at, member in enumerate(members if number else ()):
        # The blocks know better where a session's prompts differ, as those of an agent's helpers do.
        if member.number == number and holdings.tokens[at] + _LEAST_TOKENS >= max(holdings.tokens):
            holdings.tokens[at] = max(tokens, _LEAST_TOKENS)
            holdings.node, holdings.is_own = node, True


def penalties(
    pool: Pool, members: Sequence[Member], holdings: Holdings, lag: Mapping[Hashable, float]
) -> list[float]:
    """For each member, in tokens, the cost of leaving the one that holds the most."""
    most = max(holdings.tokens)
    if most == min(holdings.tokens):
        return [0.0] * len(members)
    holders = [member for member, held in zip(members, holdings.tokens, strict=True) if held == most]
    worth = _WORTH if holdings.is_own else _WORTH_OF_AN_OPENING
    worth /= max(min([lag.get(each, 1.0) for each in holders]) / SLOW, 1) ** 2
    if sharers := pool.sharing.get(holdings.node) % _MOST_SHARERS:
        mean = sum([member.replica.in_flight for member in members]) / len(members)
        excess = max(min([each.replica.in_flight for each in holders]) - mean, 0) / (mean + 2)
        crowd = (sharers / _FEW_SHARERS) ** 2 * max(_CHEAP_TO_COPY / most, 1)
        worth /= (1 + crowd * (excess + _IDLE_EXCESS)) ** 2
    if holdings.is_own:
        return [worth * max(most - held, _LEAST_TOKENS) if held < most else 0 for held in holdings.tokens]
    piled = min([each.replica.recent_tokens for each in holders])
    return [
        max(worth * (most - held) - max(piled - member.replica.recent_tokens, 0), 0)
        for member, held in zip(members, holdings.tokens, strict=True)
    ]


def sole_holder(pool: Pool, prompt: Prompt) -> Placement | None:
    """The one member that holds this conversation, if no other conversation is known to share it."""
    depth, holders = pool.prefixes.deepest(prompt.path, pool.every_bit)
    if not depth or (member := pool.by_bit.get(holders)) is None:
        return None
    is_own = (
        pool.sessions.get(prompt.session) == member.number
        if prompt.session
        else prompt.is_past_opening(depth)
    )
    if not is_own:
        return None
    node = prompt.session or prompt.path[depth - 1]
    return None if pool.sharing.get(node) % _MOST_SHARERS else Placement(member, depth, node)


def remember(pool: Pool, prompt: Prompt, placement: Placement) -> None:
    member, node = placement.member, placement.node
    if pool.hints is not None:
        pool.hints.note(prompt, placement)
    pool.prefixes.add(prompt.path, member.bit, placement.depth)
    if prompt.session:
        pool.sessions.put(prompt.session, member.number)
    elif prompt.opening and not prompt.is_past_opening(placement.depth):
        pool.openings.put(prompt.opening_key(), member.number)
    if node:
        last_size, sharers = divmod(pool.sharing.get(node), _MOST_SHARERS)
        if prompt.size <= last_size and sharers + 1 < _MOST_SHARERS:
            sharers += 1
        pool.sharing.put(node, prompt.size * _MOST_SHARERS + sharers)
