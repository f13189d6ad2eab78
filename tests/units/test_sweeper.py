"""The timer that checks every deadline."""

import asyncio

from warmgate.core.clock import Clock, Sweeper


class Visited:
    def __init__(self, on_visit):
        self.check_deadlines = lambda now: on_visit(self)


async def test_a_long_sweep_visits_each_once_and_lets_the_loop_turn():
    sweeper, visits, counts_seen = Sweeper(Clock()), [], set()
    sweeper.watched.update(Visited(visits.append) for _ in range(2000))
    sweeper.start()
    while len(visits) < 2000:
        counts_seen.add(len(visits))
        await asyncio.sleep(0)
    sweeper.stop()
    assert (len(visits), set(visits)) == (2000, sweeper.watched)
    assert len(counts_seen) > 4
