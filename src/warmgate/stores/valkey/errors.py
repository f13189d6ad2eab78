"""How a command to Valkey can fail. Either way it may have taken effect in part or in whole."""


class ValkeyError(Exception):
    """The message names the cause."""


class ValkeyDownError(ValkeyError):
    """Valkey is out of reach, or too slow."""


class ValkeyRefusedError(ValkeyError):
    """Valkey answered with an error."""
