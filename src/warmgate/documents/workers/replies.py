"""What a worker process answers."""

from typing import NamedTuple

from warmgate.documents.structure import DocumentError


class Done(NamedTuple):
    result: object


class OutOfMemory:
    pass


class Failed(NamedTuple):
    """An unforeseen exception, without its message, which might quote the file."""

    exception: str
    frames: str


Reply = Done | DocumentError | OutOfMemory | Failed
