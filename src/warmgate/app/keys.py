"""Opens the stored keys."""

from warmgate.access.keyring import Keyring
from warmgate.app.ground import Ground


async def open_keyring(ground: Ground) -> Keyring:
    return Keyring(ground.folder, ground.clock.wall)
