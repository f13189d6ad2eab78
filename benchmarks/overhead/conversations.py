"""Growing conversations, for the cases in which a router has prefixes to keep track of.

A script is the requests of one conversation. Its system prompt is shared by all who follow the script, and a
slot in its first question makes each a new conversation from there on. So no prompt is ever sent twice.
"""

from functools import cache
from random import Random

import msgspec

from .prose import passage

SCRIPTS = 4
TURNS = 8
_SYSTEM_SHARE = 0.1
_FIRST_SHARE, _LAST_SHARE = 0.5, 1.5  # of the mean size
_LONGEST_MESSAGE = 2400
_MESSAGE_FRAME_BYTES = 34


@cache
def conversation_scripts(model: str, slot: str, mean_bytes: int) -> tuple[tuple[bytes, ...], ...]:
    return tuple(_script(Random(seed), model, slot, mean_bytes) for seed in range(SCRIPTS))


def _script(random: Random, model: str, slot: str, mean_bytes: int) -> tuple[bytes, ...]:
    messages = [
        {"role": "system", "content": passage(random, int(mean_bytes * _SYSTEM_SHARE))},
        {"role": "user", "content": f"What should I check first for order {slot}?"},
    ]
    fields = {"model": model, "messages": messages, "max_tokens": 1024, "temperature": 0.7}
    bodies = [msgspec.json.encode(fields)]
    for turn in range(TURNS):
        size = mean_bytes * (_FIRST_SHARE + (_LAST_SHARE - _FIRST_SHARE) * turn / (TURNS - 1))
        messages += _exchanges(random, int(size) - len(bodies[-1]))
        bodies.append(msgspec.json.encode(fields))
    return tuple(bodies[1:])


def _exchanges(random: Random, room: int) -> list[dict[str, str]]:
    """At least one answer and one question, of about this many bytes in all."""
    messages = []
    while not messages or room > 4 * _MESSAGE_FRAME_BYTES:
        length = max(8, min(random.randrange(300, _LONGEST_MESSAGE), room // 2 - _MESSAGE_FRAME_BYTES))
        exchange = [{"role": role, "content": passage(random, length)} for role in ("assistant", "user")]
        room -= len(msgspec.json.encode(exchange))
        messages += exchange
    return messages
