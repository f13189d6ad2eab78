"""The rollbacks, resumes and weights that this process knows of."""

from collections.abc import Awaitable, Callable, Collection, Iterable

from msgspec.structs import replace

from warmgate.stores.decisions import Decision, Known, merged


async def _tell_nobody() -> bool | None:
    return None


class Decisions:
    def __init__(self, wall: Callable[[], float], known: Known, *, is_shared: bool = False) -> None:
        self.known = known  # replaced and never changed, so another thread may read it
        self.watchers: list[Callable[[], None]] = []  # told of every change
        self.on_made: Callable[[], None] = lambda: None  # told of those that began here
        # Stores what is known, and says whether the other nodes can have it. None if there are no others.
        self.settle: Callable[[], Awaitable[bool | None]] = _tell_nobody
        self._wall = wall
        self._is_shared = is_shared

    def make(self, subject: str, reason: str | None = None, weight: float | None = None) -> Decision:
        earlier = self.known.get(subject)
        decision = Decision(max(int(self._wall() * 1000), earlier.at + 1 if earlier else 1), reason, weight)
        self.learn({subject: decision})
        self.on_made()
        return decision

    async def order(
        self, subject: str, reason: str | None = None, weight: float | None = None
    ) -> bool | None:
        """An operator's decision. It holds here at once, and returns as `settle` does."""
        made = self.make(subject, reason, weight)
        is_shared = await self.settle()
        if replace(self.known.get(subject, made), at=made.at) != made:
            # It lost to one that had not arrived yet, from a node whose clock is ahead.
            self.make(subject, reason, weight)
            return await self.settle()
        return is_shared

    def learn(self, others: Known) -> None:
        self._become(merged(self.known, others))

    def inherit(self, subject: str, former_subjects: Iterable[str]) -> None:
        """Take over what an earlier release decided under another name."""
        for former in former_subjects:
            if subject not in self.known and former in self.known:
                self.learn({subject: self.known[former]})

    def forget_all_but(self, subjects: Collection[str]) -> None:
        """Other nodes may run another configuration, so a cluster forgets nothing."""
        if not self._is_shared and any(each not in subjects for each in self.known):
            self._become({subject: each for subject, each in self.known.items() if subject in subjects})
            self.on_made()

    def _become(self, known: Known) -> None:
        if known != self.known:
            self.known = known
            for watcher in self.watchers:
                watcher()
