"""Worker processes, in which a file can be slow, huge or broken without harm to the gateway."""

from warmgate.documents.workers.pool import Workers

__all__ = ["Workers"]
