"""A request whose translation would hold up the event loop is translated on a thread, before it is sent."""

import asyncio
from collections.abc import Callable

from warmgate.core.exchange import Exchange
from warmgate.core.units import KB, MB
from warmgate.pipeline.call import Call
from warmgate.routing.plans import Passage, Target

SHORT_BYTES = 32 * KB  # up to which a request needs no look
# Each of these takes 10 to 20 ms.
_MOST_BYTES_ON_THE_LOOP = 1 * MB
_MOST_OBJECTS_ON_THE_LOOP = 1000


def is_laborious(call: Call) -> bool:
    assert call.envelope is not None
    if (call.plan.only or call.plan.stages) and not _first_targets(call):
        return False
    body = call.envelope.body()
    return len(body) > _MOST_BYTES_ON_THE_LOOP or body.count(b"{") > _MOST_OBJECTS_ON_THE_LOOP


async def work_ahead(exchange: Exchange, call: Call, go_on: Callable[[], None]) -> None:
    await asyncio.to_thread(call.wordings().work_ahead, _first_targets(call))
    if not exchange.done:
        go_on()


def _first_targets(call: Call) -> list[Target]:
    """Those that may need the request read. Fallbacks are left out, since most calls never reach them."""
    plan = call.plan
    targets = [plan.only] if plan.only else [t for stage in plan.stages[:1] for t in stage.targets.values()]
    return [
        each
        for each in targets
        if each.passage is Passage.TRANSLATED
        or (each.passage is Passage.COUNTED and not each.profile.counts_tokens)
    ]
