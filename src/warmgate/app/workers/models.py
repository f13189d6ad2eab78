"""Local models run once, under the supervisor, for as long as any worker uses them."""

import asyncio
import hashlib
import os
from collections import Counter
from contextlib import suppress

from warmgate.app.workers.channel import Channel, ChannelClosedError
from warmgate.core.errors import SetupError
from warmgate.core.tasks import Tasks
from warmgate.engines.kinds import KINDS, Kind
from warmgate.engines.local import LocalModel


class BorrowedModel(LocalModel):
    """A worker's view of one. The same model has the same socket in every worker."""

    def __init__(self, source: str, kind: Kind, channel: Channel, salt: str) -> None:
        super().__init__(source, kind)
        folder, socket_name = os.path.split(self.socket_path)
        digest = hashlib.sha256(ascii((salt, source, kind.api)).encode()).hexdigest()[:16]
        self.socket_path = os.path.join(os.path.dirname(folder), f"warmgate-{digest}", socket_name)
        self.is_borrowed = False
        self._channel = channel

    async def start(self) -> None:
        self.is_borrowed = True
        try:
            await self._channel.ask("borrow", [self.socket_path, self.source, self.kind.api])
        except ChannelClosedError:
            raise SetupError(f"Cannot load the model {self.source}: the supervisor has ended.") from None
        self.ready = True

    async def stop(self) -> None:
        if self.is_borrowed:
            self.is_borrowed = self.ready = False
            self._channel.tell("give_back", self.socket_path)


class _Loan:
    def __init__(self, model: LocalModel) -> None:
        self.model = model
        self.holders: Counter[object] = Counter()
        self.loading = asyncio.create_task(model.start())

    async def end(self) -> None:
        self.loading.cancel()
        with suppress(asyncio.CancelledError, SetupError):  # those who waited for it have been told
            await self.loading
        await self.model.stop()


class SharedModels:
    def __init__(self) -> None:
        self._loans: dict[str, _Loan] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._tasks = Tasks()

    def loading(self) -> list[str]:
        return [path for path, loan in self._loans.items() if not loan.model.ready]

    async def lend(self, holder: object, path: str, source: str, api: str) -> None:
        """Raises SetupError. The holder gives it back even then."""
        while self._ending:  # one of them may have this socket
            await asyncio.wait(self._ending)
        if path not in self._loans:
            model = LocalModel(source, KINDS[api])
            model.socket_path = path
            self._loans[path] = _Loan(model)
        self._loans[path].holders[holder] += 1
        await asyncio.shield(self._loans[path].loading)

    def take_back(self, holder: object, path: str) -> None:
        if (loan := self._loans.get(path)) is not None:
            loan.holders -= Counter([holder])
            self._end_unused()

    def take_all_from(self, holder: object) -> None:
        for loan in self._loans.values():
            del loan.holders[holder]
        self._end_unused()

    async def close(self) -> None:
        for loan in self._loans.values():
            loan.holders.clear()
        self._end_unused()
        if self._ending:
            await asyncio.wait(self._ending)

    def _end_unused(self) -> None:
        for path in [path for path, loan in self._loans.items() if not loan.holders]:
            self._ending.add(task := self._tasks.spawn(self._loans.pop(path).end()))
            task.add_done_callback(self._ending.discard)
