"""The supervisor's handle on one worker's process."""

import asyncio
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, Self

from warmgate.app.workers.briefing import Snapshot
from warmgate.app.workers.channel import Channel
from warmgate.core.errors import SetupError

State = Literal["starting", "ready", "silent", "stopping"]

BEAT_SECONDS = 0.5
# Silence is counted in beats, not by the clock, so a pause of the whole machine is held against nobody.
_SILENT_BEATS = 4
_LAST_WORDS_SECONDS = 1.0


class Worker:
    def __init__(self, number: int, process: asyncio.subprocess.Process, channel: Channel) -> None:
        self.number, self.pid, self.channel = number, process.pid, channel
        self.snapshot: Snapshot | None = None  # the last that it was given while starting
        self.is_ready = self.is_leaving = False
        self.missed_beats = 0
        self.failure: str | None = None
        self._process = process
        channel.handlers |= {"pulse": self._on_pulse, "leaving": self._on_leaving, "failed": self._on_failure}

    @classmethod
    async def spawn(cls, number: int, command: Sequence[str], lend: Sequence[int]) -> Self:
        """`command` follows `python`. It is given the worker's number, and its end of the channel."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, *command, str(number), str(theirs.fileno())),
                    stdin=asyncio.subprocess.DEVNULL,
                    pass_fds=[theirs.fileno(), *lend],
                )
            except OSError as error:
                ours.close()
                raise SetupError(f"Cannot start a process for worker {number}: {error}") from None
        return cls(number, process, await Channel.over(ours))

    @property
    def is_silent(self) -> bool:
        return self.missed_beats > _SILENT_BEATS

    @property
    def state(self) -> State:
        if self.is_leaving:
            return "stopping"
        if not self.is_ready:
            return "starting"
        return "silent" if self.is_silent else "ready"

    async def ending(self) -> str:
        """Answers it until it ends, and says how it did."""
        listening = asyncio.create_task(self.channel.listen())
        try:
            status = await self._process.wait()
            await asyncio.wait([listening], timeout=_LAST_WORDS_SECONDS)
        finally:
            self.kill()
            listening.cancel()
            await asyncio.wait([listening])
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    def kill(self, failure: str | None = None) -> None:
        self.is_leaving, self.failure = True, self.failure or failure
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()

    async def _on_pulse(self, _: None) -> None:
        self.missed_beats = 0

    async def _on_leaving(self, _: None) -> None:
        self.is_leaving = True

    async def _on_failure(self, cause: str) -> None:
        self.failure = cause
