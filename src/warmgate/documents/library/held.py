"""A vector store and a content, as a tenant's holdings have them in memory."""

from collections import Counter
from math import inf

from warmgate.stores.documents.records import BatchRecord, MemberRecord, Record, StoreRecord


class Store:
    def __init__(self, record: StoreRecord) -> None:
        self.record = record
        self.written_activity = record.last_active_at
        self.members: dict[str, MemberRecord] = {}  # by file id
        self.batches: dict[str, BatchRecord] = {}
        self.departed: dict[str, str] = {}  # positions, by file id
        self.counts: Counter[tuple[str | None, str]] = Counter()  # by batch, or None for all, and status
        self.usage = 0
        self.version = 0  # goes up with every change that a search can see

    def count(self, member: MemberRecord, change: int) -> None:
        for key in {(None, member.status), (member.batch_id, member.status)}:
            self.counts[key] += change
            if not self.counts[key]:
                del self.counts[key]
        self.usage += change * member.index_size
        self.version += member.status == "completed"

    def is_expired(self, now: float) -> bool:
        return (self.record.expires_at or inf) <= now


class Content:
    """Uploaded bytes, which any number of the tenant's files may share."""

    def __init__(self) -> None:
        self.files: dict[str, None] = {}
        self.users: dict[str, dict[str, Record]] = {}  # for each part, by key
        self.sizes: dict[str, int] = {}

    def user_of(self, part: str) -> Record | None:
        return next(iter(self.users.get(part, {}).values()), None)

    def parts_without(self, keys: set[str]) -> set[str]:
        return {part for part, users in self.users.items() if not users.keys() <= keys}
