"""A model in a child process, reached over a Unix socket.

The gateway owns the listening socket and lends it to each child in turn, so a call that arrives
during a restart waits in the backlog. Nothing heavy is imported on this side.
"""

import asyncio
import logging
import os
import secrets
import shutil
import socket
import tempfile
import time

from warmgate.core.errors import SetupError
from warmgate.engines.child import Child
from warmgate.engines.environment import download_environment
from warmgate.engines.kinds import CHAT, Kind
from warmgate.engines.kinds import DEFAULT_EMBEDDER as DEFAULT_EMBEDDER
from warmgate.engines.kinds import DEFAULT_MODEL as DEFAULT_MODEL
from warmgate.engines.limits import BACKLOG
from warmgate.engines.source import is_hub_id

LONGEST_SOCKET_PATH = 100
FIRST_RESTART_DELAY = 0.25
LONGEST_RESTART_DELAY = 30.0
# A child that lived this many seconds was not in a crash loop.
STEADY_LIFE = 60.0

logger = logging.getLogger("warmgate")


class LocalModel:
    """Serves `source`, a hub id or a folder, through the API of its `kind` on `socket_path`."""

    def __init__(self, source: str, kind: Kind = CHAT) -> None:
        self.source = source
        self.kind = kind
        self.socket_path = _unused_socket_path()
        self.ready = False
        self._listener: socket.socket | None = None
        self._child: Child | None = None
        self._supervisor: asyncio.Task[None] | None = None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    async def start(self) -> None:
        """Return once the model is loaded. A failed or cancelled start leaves nothing behind."""
        self.kind.require_extra()
        try:
            listener = self._listen()
            folder = await self._find_folder()
            child = await self._load(folder, listener)
        except BaseException:
            await self.stop()
            raise
        self._supervisor = asyncio.create_task(self._supervise(child, folder, listener))

    async def stop(self) -> None:
        """End the model at once. Let open calls finish first."""
        if supervisor := self._supervisor:
            self._supervisor = None
            supervisor.cancel()
            await asyncio.wait([supervisor])
        self._stop_listening()
        await self._end_child()

    def _listen(self) -> socket.socket:
        try:
            os.mkdir(os.path.dirname(self.socket_path), 0o700)
            self._listener = socket.socket(socket.AF_UNIX)
            self._listener.bind(self.socket_path)
            self._listener.listen(BACKLOG)
        except OSError as error:
            raise SetupError(f"Cannot create the local model's socket {self.socket_path}: {error}") from error
        return self._listener

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
            shutil.rmtree(os.path.dirname(self.socket_path), ignore_errors=True)

    async def _find_folder(self) -> str:
        if not is_hub_id(self.source):
            return str(await asyncio.to_thread(self.kind.folder, self.source))
        self._child = await Child.spawn(
            "warmgate.engines.snapshot", [self.source, self.kind.api], download_environment()
        )
        folder = await self._child.report(f"Cannot fetch the model {self.source}")
        await self._end_child()
        return folder

    async def _load(self, folder: str, listener: socket.socket) -> Child:
        descriptor = listener.fileno()
        self._child = child = await Child.spawn(
            self.kind.server, [folder, str(descriptor)], self.kind.environment(), lend=[descriptor]
        )
        await child.report(f"Cannot load the model {self.source}")
        self.ready = True
        return child

    async def _end_child(self) -> None:
        self.ready = False
        if self._child:
            await self._child.kill()
            self._child = None

    async def _supervise(self, child: Child, folder: str, listener: socket.socket) -> None:
        delay = FIRST_RESTART_DELAY
        trouble = await self._death_of(child)
        while True:
            await self._end_child()
            logger.warning("%s. Starting it again in %g s.", trouble.rstrip("."), delay)
            await asyncio.sleep(delay)
            delay = min(delay * 2, LONGEST_RESTART_DELAY)
            try:
                child = await self._load(folder, listener)
            except SetupError as error:
                trouble = str(error)
                continue
            loaded_at = time.monotonic()
            trouble = await self._death_of(child)
            if time.monotonic() - loaded_at >= STEADY_LIFE:
                delay = FIRST_RESTART_DELAY

    async def _death_of(self, child: Child) -> str:
        return f"The local model {self.source} {await child.ending()}"


def _unused_socket_path() -> str:
    name = f"warmgate-{secrets.token_hex(8)}/model.sock"
    path = os.path.join(tempfile.gettempdir(), name)
    return path if len(os.fsencode(path)) <= LONGEST_SOCKET_PATH else os.path.join("/tmp", name)
