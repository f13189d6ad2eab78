"""What is written down about a tenant's documents. No record holds any of a document's text."""

from typing import Literal

from msgspec import Struct, json

Attributes = dict[str, str | int | float | bool]
FileStatus = Literal["uploaded", "processed", "error"]
MemberStatus = Literal["in_progress", "completed", "cancelled", "failed"]


class Failure(Struct, frozen=True):
    code: str
    message: str


class Chunking(Struct, frozen=True):
    """Sizes are in tokens. None leaves one to the strategy."""

    name: str = "auto"
    size: int | None = None
    overlap: int | None = None


class FileRecord(Struct, frozen=True, tag="file", gc=False):
    id: str
    filename: str
    purpose: str
    size: int
    content: str  # a hash of the tenant and the bytes
    created_at: int
    expires_at: int | None = None
    status: FileStatus = "uploaded"
    failure: Failure | None = None
    warnings: tuple[str, ...] = ()
    parsed: str = ""  # the name of its parse among the content's parts
    parsed_size: int = 0

    @property
    def key(self) -> str:
        return self.id


class StoreRecord(Struct, frozen=True, tag="store", gc=False):
    id: str
    name: str
    created_at: int
    last_active_at: int
    description: str | None = None
    metadata: dict[str, str] = {}
    idle_days: int | None = None

    @property
    def key(self) -> str:
        return self.id

    @property
    def expires_at(self) -> int | None:
        return None if self.idle_days is None else self.last_active_at + self.idle_days * 86400


class MemberRecord(Struct, frozen=True, tag="member", gc=False):
    """A file in a store."""

    store_id: str
    file_id: str
    position: str  # sorts in the order of attaching
    created_at: int
    chunking: Chunking
    attributes: Attributes = {}
    batch_id: str | None = None
    replaces: str | None = None
    status: MemberStatus = "in_progress"
    failure: Failure | None = None
    index: str = ""  # the name of its index among the content's parts
    index_size: int = 0
    chunks: int = 0
    embedded_in: str = ""  # the space in which it has all the vectors that it is to get

    @property
    def key(self) -> str:
        return f"{self.store_id}/{self.file_id}"


class BatchRecord(Struct, frozen=True, tag="batch", gc=False):
    id: str
    store_id: str
    created_at: int
    cancelled: bool = False

    @property
    def key(self) -> str:
        return self.id


class PurgeOwed(Struct, frozen=True, tag="purge", gc=False):
    """Written with a deletion, and removed once the answers that may quote it are gone too."""

    key: str = "purge"
    due_at: int = 0  # until then it is left to the process that wrote it


Record = FileRecord | StoreRecord | MemberRecord | BatchRecord | PurgeOwed
_DECODER = json.Decoder(Record)


def decode_record(value: bytes) -> Record:
    record: Record = _DECODER.decode(value)
    return record
