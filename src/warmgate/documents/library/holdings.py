"""One tenant's records in memory, with the sums and queues that follow from them."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from math import inf

from warmgate.documents.library.held import Content, Store
from warmgate.documents.library.ids import BATCH, Ids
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
        self.purges: dict[str, PurgeOwed] = {}
        self.revision = -1  # the last that a shared storage gave
        self.has_given_way = False  # to another node's embedder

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

    def sort(self) -> None:
        self.files, self.stores = dict(sorted(self.files.items())), dict(sorted(self.stores.items()))
        for store in self.stores.values():
            store.members = dict(sorted(store.members.items(), key=lambda each: each[1].position))

    def records(self) -> Iterator[Record]:
        yield from self.files.values()
        yield from self.purges.values()
        for store in self.stores.values():
            yield store.record
            yield from store.batches.values()
            yield from store.members.values()

    def record(self, key: str) -> Record | None:
        store_id, _, file_id = key.partition("/")
        if (store := self.stores.get(store_id)) is not None:
            return store.members.get(file_id) if file_id else store.record
        if key.startswith(BATCH):
            return next((each.batches[key] for each in self.stores.values() if key in each.batches), None)
        return self.files.get(key) or self.purges.get(key)

    def has(self, name: str) -> bool:
        return name in self.files or name in self.stores or name in self.contents

    def kept_after(self, put: Sequence[Record], drop: Sequence[Record]) -> dict[str, set[str]]:
        """For each content that this change would take parts from, those that would stay."""
        changed = {each.key for each in (*put, *drop)}
        kept = {
            name: self.contents[name].parts_without(changed)
            for name in map(self.content_name, (*put, *drop))
            if name in self.contents
        }
        for record in put:
            if (parts := kept.get(self.content_name(record))) is not None:
                parts.update(filter(None, _parts_named_by(record)))
        return {name: parts for name, parts in kept.items() if self.contents[name].users.keys() - parts}

    def content_name(self, record: Record) -> str:
        if isinstance(record, MemberRecord):
            record = self.files[record.file_id]
        return record.content if isinstance(record, FileRecord) else ""

    def members_of(self, file_id: str) -> list[MemberRecord]:
        return [store.members[file_id] for store in self.stores.values() if file_id in store.members]

    def current(self, member: MemberRecord) -> MemberRecord | None:
        """As it is now, unless it has been removed or attached anew."""
        store = self.stores.get(member.store_id)
        found = None if store is None else store.members.get(member.file_id)
        return found if found is not None and found.position == member.position else None

    def embed_in(self, space: str) -> None:
        self.space, self.has_given_way = space, False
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
                self.purges[record.key] = record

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
                del self.purges[record.key]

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


def _parts_named_by(record: Record) -> tuple[str, ...]:
    if isinstance(record, FileRecord):
        return ORIGINAL, record.parsed
    return (record.index,) if isinstance(record, MemberRecord) else ()
