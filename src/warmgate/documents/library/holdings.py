"""One tenant's records in memory, with the sums and queues that follow from them."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from math import inf

from warmgate.documents.library.ids import Ids
from warmgate.stores.documents.records import (
    BatchRecord,
    FileRecord,
    MemberRecord,
    PurgeOwed,
    Record,
    StoreRecord,
)
from warmgate.stores.documents.storage import ORIGINAL

# A client that deletes each item of a page then asks for the page after one that is gone.
_DEPARTED_KEPT = 128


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


class Holdings:
    def __init__(self, tenant: str) -> None:
        self.tenant = tenant
        self.lock = asyncio.Lock()  # held from checking a change until it is written and applied
        self.ids = Ids()
        self.files: dict[str, FileRecord] = {}
        self.stores: dict[str, Store] = {}
        self.contents: dict[str, Content] = {}
        self.unread: dict[str, FileRecord | MemberRecord] = {}  # by key, the oldest first
        self.unembedded: dict[str, MemberRecord] = {}
        self.space = ""  # the one that `unembedded` is about
        self.member_count = self.disk = 0
        self.next_expiry = inf
        self.owes_purge = False

    @classmethod
    def of(cls, tenant: str, records: list[Record]) -> "Holdings":
        holdings = cls(tenant)
        members = [each for each in records if isinstance(each, MemberRecord)]
        others = [each for each in records if not isinstance(each, MemberRecord)]
        # By their keys, files come before stores, and stores before batches.
        holdings.apply(sorted(others, key=lambda each: each.key), ())
        holdings.apply(sorted(members, key=lambda each: each.position), ())
        return holdings

    def apply(self, put: Iterable[Record], drop: Iterable[Record]) -> None:
        """A member is dropped before its file or store, and put after them."""
        for record in drop:
            self._drop(record)
        for record in put:
            self._put(record)

    def members_of(self, file_id: str) -> list[MemberRecord]:
        return [store.members[file_id] for store in self.stores.values() if file_id in store.members]

    def current(self, member: MemberRecord) -> MemberRecord | None:
        """As it is now, unless it has been removed or attached anew."""
        store = self.stores.get(member.store_id)
        found = None if store is None else store.members.get(member.file_id)
        return found if found is not None and found.position == member.position else None

    def embed_in(self, space: str) -> None:
        self.space = space
        members = (each for store in self.stores.values() for each in store.members.values())
        self.unembedded = {each.key: each for each in members if self._lacks_vectors(each)} if space else {}

    def _lacks_vectors(self, member: MemberRecord) -> bool:
        return member.status == "completed" and self.space not in ("", member.embedded_in)

    def _put(self, record: Record) -> None:
        match record:
            case FileRecord():
                self._put_file(record)
            case MemberRecord():
                self._put_member(record)
            case StoreRecord():
                self.ids.saw(record.id)
                store = self.stores.setdefault(record.id, Store(record))
                store.record, store.written_activity = record, record.last_active_at
            case BatchRecord():
                self.stores[record.store_id].batches[record.id] = record
            case PurgeOwed():
                self.owes_purge = True

    def _drop(self, record: Record) -> None:
        match record:
            case FileRecord():
                self._drop_file(record)
            case MemberRecord():
                self._drop_member(record)
            case StoreRecord():
                del self.stores[record.id]
            case BatchRecord():
                del self.stores[record.store_id].batches[record.id]
            case PurgeOwed():
                self.owes_purge = False

    def _put_file(self, file: FileRecord) -> None:
        content = self.contents.setdefault(file.content, Content())
        if (old := self.files.get(file.id)) is not None:
            self._release(content, old.parsed, old)
        self.ids.saw(file.id)
        self.files[file.id], content.files[file.id] = file, None
        self._use(content, ORIGINAL, file.size, file)
        self._use(content, file.parsed, file.parsed_size, file)
        self.next_expiry = min(self.next_expiry, file.expires_at or inf)
        self.unread.pop(file.key, None)
        if file.status == "uploaded":
            self.unread[file.key] = file

    def _drop_file(self, file: FileRecord) -> None:
        content, file = self.contents[file.content], self.files.pop(file.id)
        self._release(content, ORIGINAL, file)
        self._release(content, file.parsed, file)
        self.unread.pop(file.key, None)
        del content.files[file.id]
        if not content.files:
            del self.contents[file.content]

    def _put_member(self, member: MemberRecord) -> None:
        store = self.stores[member.store_id]
        if (old := store.members.get(member.file_id)) is not None:
            self._uncount(old)
            if old.position != member.position:
                del store.members[member.file_id]  # so that they stay in order
        self.ids.saw(member.position)
        store.members[member.file_id] = member
        store.count(member, 1)
        self.member_count += 1
        self._use(self._content_of(member), member.index, member.index_size, member)
        if member.status == "in_progress":
            self.unread[member.key] = member
        if self._lacks_vectors(member):
            self.unembedded[member.key] = member

    def _drop_member(self, member: MemberRecord) -> None:
        store = self.stores[member.store_id]
        self._uncount(store.members.pop(member.file_id))
        store.departed[member.file_id] = member.position
        if len(store.departed) > _DEPARTED_KEPT:
            del store.departed[next(iter(store.departed))]

    def _uncount(self, member: MemberRecord) -> None:
        self.stores[member.store_id].count(member, -1)
        self.member_count -= 1
        self._release(self._content_of(member), member.index, member)
        self.unread.pop(member.key, None)
        self.unembedded.pop(member.key, None)

    def _content_of(self, member: MemberRecord) -> Content:
        return self.contents[self.files[member.file_id].content]

    def _use(self, content: Content, part: str, size: int, user: Record) -> None:
        if not part:
            return
        if part not in content.users:
            content.users[part], content.sizes[part] = {}, size
            self.disk += size
        content.users[part][user.key] = user

    def _release(self, content: Content, part: str, user: Record) -> None:
        if not part:
            return
        del content.users[part][user.key]
        if not content.users[part]:
            del content.users[part]
            self.disk -= content.sizes.pop(part)
