"""The gateway's handle on a child process. `parent.py` is the other end.

The child sends one line of JSON on its standard output: a result or an error. Nothing is written to
its standard input, whose closing tells it that the gateway is gone.
"""

import asyncio
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from warmgate.core.errors import SetupError


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self.pid = process.pid

    @classmethod
    async def spawn(
        cls, module: str, arguments: Sequence[str], environment: Mapping[str, str], lend: Sequence[int] = ()
    ) -> Self:
        # -P keeps the working directory off the import path.
        command = [sys.executable, "-P", "-m", module, *arguments]
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=environment,
                pass_fds=lend,
                # Out of reach of the terminal's Ctrl-C, so that open streams can finish.
                start_new_session=True,
            )
        except OSError as error:
            raise SetupError(f"Cannot start a process for the local model: {error}") from error
        return cls(process)

    async def report(self, failure: str) -> str:
        """The child's result. Otherwise a `SetupError` that opens with `failure` and names the cause."""
        assert self._process.stdout is not None
        line = await self._process.stdout.readline()
        if not line:
            raise SetupError(f"{failure}: its process {await self.ending()}.")
        report: dict[str, str] = json.loads(line)
        if "error" in report:
            raise SetupError(f"{failure}: {report['error']}")
        return report["result"]

    async def ending(self) -> str:
        """Wait for the process to end, and say how it did."""
        status = await self._process.wait()
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    async def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()
        # Unlike wait(), this also sees the output pipe closed.
        await self._process.communicate()
        assert self._process.stdin is not None
        self._process.stdin.close()
