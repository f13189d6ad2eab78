"""Steps that wait for the end of the loop's turn, and are then taken a kind at a time.

One request runs more code than the processor's first caches and its branch predictor hold. When a turn has
many, taking all of them through one step before the next costs about a fifth less.
"""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVarTuple

Arguments = TypeVarTuple("Arguments")


class Turn:
    __slots__ = ("_is_ending", "_runs")

    def __init__(self) -> None:
        self._runs: dict[Callable[..., None], list[tuple[Any, ...]]] = {}
        self._is_ending = False

    def at_end(self, step: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        """Anything may happen before it is taken."""
        if (run := self._runs.get(step)) is not None:
            run.append(arguments)
            return
        if not (self._runs or self._is_ending):
            asyncio.get_running_loop().call_soon(self.end)
        self._runs[step] = [arguments]

    def then(self, step: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        """At once, unless the turn is ending. So only other steps come between: no I/O, timer or task."""
        if not self._is_ending:
            step(*arguments)
        elif (run := self._runs.get(step)) is not None:
            run.append(arguments)
        else:
            self._runs[step] = [arguments]

    def end(self) -> None:
        if self._is_ending:  # closing a TLS connection may report its EOF at once
            return
        runs, self._is_ending = self._runs, True
        try:
            while runs:
                step = next(iter(runs))
                for arguments in runs.pop(step):
                    try:
                        step(*arguments)
                    # Steps that were left behind would keep every later turn from ending.
                    except (Exception, asyncio.CancelledError) as fault:  # noqa: BLE001 (the loop reports it)
                        report = {"message": f"Exception in {step.__qualname__}", "exception": fault}
                        asyncio.get_running_loop().call_exception_handler(report)
        finally:
            self._is_ending = False
