"""What each lasting part of a gateway is opened on."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, NamedTuple

from warmgate.core.clock import Clock, Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.tasks import Tasks
from warmgate.stores.data_folder import DataFolder

if TYPE_CHECKING:
    from warmgate.stores.cluster import Cluster


class Ground(NamedTuple):
    config: Config
    folder: DataFolder
    cluster: "Cluster | None"
    sweeper: Sweeper
    tasks: Tasks
    cleanup: AsyncExitStack

    @property
    def clock(self) -> Clock:
        return self.sweeper.clock
