"""A request whose translation would hold up the event loop is translated on a thread, before it is sent."""

import asyncio
from collections.abc import Callable

from warmgate.core.exchange import Exchange
from warmgate.core.units import KB, MB
from warmgate.pipeline.call import Call
from warmgate.pipeline.structured.asking import takes_format
from warmgate.routing.plans import Passage, Plan, Target

SHORT_BYTES = 32 * KB  # up to which a request needs no look
# Each of these takes 10 to 20 ms.
_MOST_BYTES_ON_THE_LOOP = 1 * MB
_MOST_OBJECTS_ON_THE_LOOP = 1000
# Most calls never reach a fallback, so only a request of this many times as much is made ready for one.
_LABOUR_WORTH_A_SPARE = 3


def is_laborious(call: Call) -> bool:
    plan = call.plan
    if not (plan.only or plan.stages) or _reading(call, _first_targets(plan)):
        return _labour(call) > 1
    return bool(_reading(call, _spare_targets(plan))) and _labour(call) > _LABOUR_WORTH_A_SPARE


async def work_ahead(exchange: Exchange, call: Call, go_on: Callable[[], None]) -> None:
    await translate_ahead(call)
    if not exchange.done:
        go_on()


def translate_ahead(call: Call) -> asyncio.Future[None]:
    targets = _first_targets(call.plan)
    if _labour(call) > _LABOUR_WORTH_A_SPARE:
        targets += _spare_targets(call.plan)
    loop = asyncio.get_running_loop()
    return loop.run_in_executor(None, call.wordings().work_ahead, _reading(call, targets))


def _labour(call: Call) -> float:
    """As a multiple of what may be done on the loop."""
    assert call.envelope is not None
    body = call.envelope.body()
    labour = len(body) / _MOST_BYTES_ON_THE_LOOP
    if labour > _LABOUR_WORTH_A_SPARE:
        return labour
    return max(labour, body.count(b"{") / _MOST_OBJECTS_ON_THE_LOOP)


def _first_targets(plan: Plan) -> list[Target]:
    return [plan.only] if plan.only else [t for stage in plan.stages[:1] for t in stage.targets.values()]


def _spare_targets(plan: Plan) -> list[Target]:
    targets = [each for stage in plan.stages[1:] + plan.roomier for each in stage.targets.values()]
    return targets if plan.shadow is None else [*targets, plan.shadow[1]]


def _reading(call: Call, targets: list[Target]) -> list[Target]:
    """Those that may need the request read."""
    checking, api = call.checking, call.ticket.dialect.api
    return [
        each
        for each in targets
        if each.passage is Passage.TRANSLATED
        or (each.passage is Passage.COUNTED and not each.profile.counts_tokens)
        or (checking is not None and not takes_format(each, api, checking.contract))
    ]
