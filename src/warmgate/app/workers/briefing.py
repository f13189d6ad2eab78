"""The configuration as the supervisor hands it out.

Only the supervisor reads the file. A worker is given the text of the start, for the keys that need a restart,
and the text that was last accepted, so one that starts late is like the others whatever is on disk.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from warmgate.app.settings import Origin
from warmgate.core.addresses import Address
from warmgate.core.config.loading import config_of
from warmgate.core.config.schema import Config

# Raise this whenever a message between the supervisor and its workers changes.
PROTOCOL = 1


class Snapshot(Struct, frozen=True):
    """What a reload may change."""

    settings: str  # the file's content as JSON, with its variables still in it
    admin_key: str
    allow_open: bool


class Briefing(Struct, frozen=True):
    worker: int
    file: str | None
    first_settings: str
    snapshot: Snapshot
    host: str
    port: int  # as it was asked for, so perhaps 0
    data_dir: str
    streams: list[list[int]]  # each worker's descriptors
    datagrams: list[list[int]]
    model_salt: str


class SupervisorOrigin(Origin):
    def __init__(
        self, file: Path | None, environ: Mapping[str, str], with_flags: Callable[[Config], Config]
    ) -> None:
        super().__init__(file, environ, with_flags)
        self.path = file
        self._content: object = None

    @property
    def last_read(self) -> str:
        """As JSON. Ask only after a reading that was accepted."""
        return json.dumps(self._content, default=str)

    def content(self) -> object:
        self._content = super().content()
        return self._content


class WorkerOrigin(Origin):
    def __init__(self, briefing: Briefing, environ: Mapping[str, str]) -> None:
        super().__init__(briefing.file, environ, self._as_briefed, briefing.worker)
        self.file = None
        self.snapshot, self._briefing = briefing.snapshot, briefing
        self._first = self._as_briefed(config_of(json.loads(briefing.first_settings), self.source, environ))

    def read(self) -> Config:
        return self.read_again(self._first)[0]

    def read_again(self, running: Config) -> tuple[Config, list[str]]:
        """The supervisor has judged the change, and names the keys that need a restart."""
        return super().read_again(self._first)[0], []

    def content(self) -> object:
        return json.loads(self.snapshot.settings)

    def _as_briefed(self, config: Config) -> Config:
        return replace(
            config,
            listen=Address(self._briefing.host, self._briefing.port),
            data_dir=Path(self._briefing.data_dir),
            admin_key=self.snapshot.admin_key,
            allow_open=self.snapshot.allow_open,
        )
