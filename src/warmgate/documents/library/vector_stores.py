"""Making, changing and deleting vector stores, and the files in them."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from warmgate.documents.library import ids
from warmgate.documents.library.attachments import Attachment, superseded_by
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.held import Store
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.names import PartNames
from warmgate.documents.library.refusals import invalid, not_found, over_quota
from warmgate.stores.documents.records import (
    Attributes,
    BatchRecord,
    MemberRecord,
    Record,
    StoreRecord,
)

BATCHES_KEPT = 100


class VectorStores:
    def __init__(self, catalog: Catalog, names: PartNames) -> None:
        self._catalog, self._names = catalog, names

    async def create(self, tenant: str, files: Sequence[Attachment], **fields: Any) -> Store:
        """`fields` are those of a StoreRecord."""
        catalog, holdings = self._catalog, self._catalog.of(tenant)
        async with self._catalog.changing(holdings):
            if len(holdings.stores) >= (most := catalog.settings.config.per_tenant.stores):
                raise over_quota("stores", f"{most:,} vector stores")
            store_id, now = holdings.ids.new(ids.STORE, catalog.clock.wall()), catalog.now()
            record = StoreRecord(id=store_id, created_at=now, last_active_at=now, **fields)
            await catalog.commit(holdings, [record, *self._members(holdings, Store(record), files, None)])
            return holdings.stores[store_id]

    async def update(self, tenant: str, store_id: str, **fields: Any) -> Store:
        catalog, holdings = self._catalog, self._catalog.of(tenant)
        async with self._catalog.changing(holdings):
            store = catalog.live_store(tenant, store_id)
            await catalog.commit(holdings, [replace(store.record, last_active_at=catalog.now(), **fields)])
            return store

    async def delete(self, tenant: str, store_id: str) -> None:
        def records() -> list[Record]:
            store = self._catalog.store(tenant, store_id)
            return [*store.members.values(), *store.batches.values(), store.record]

        await self._catalog.remove(self._catalog.of(tenant), records)

    async def attach(self, tenant: str, store_id: str, file: Attachment) -> MemberRecord:
        holdings = self._catalog.of(tenant)
        async with self._catalog.changing(holdings):
            store = self._catalog.live_store(tenant, store_id)
            await self._admit(holdings, store, [file], None, [])
            return store.members[file.file_id]

    async def attach_batch(self, tenant: str, store_id: str, files: Sequence[Attachment]) -> BatchRecord:
        catalog, holdings = self._catalog, self._catalog.of(tenant)
        async with self._catalog.changing(holdings):
            store = catalog.live_store(tenant, store_id)
            batch = BatchRecord(holdings.ids.new(ids.BATCH, catalog.clock.wall()), store_id, catalog.now())
            ended = [each for each in store.batches.values() if not store.counts[each.id, "in_progress"]]
            await self._admit(holdings, store, files, batch, ended[: -BATCHES_KEPT + 1])
            return batch

    async def cancel_batch(self, tenant: str, store_id: str, batch_id: str) -> BatchRecord:
        holdings = self._catalog.of(tenant)
        async with self._catalog.changing(holdings):
            batch, store = self.batch(tenant, store_id, batch_id), self._catalog.store(tenant, store_id)
            stopped = [
                replace(each, status="cancelled")
                for each in store.members.values()
                if each.batch_id == batch_id and each.status == "in_progress"
            ]
            if stopped:
                batch = replace(batch, cancelled=True)
                await self._catalog.commit(holdings, [batch, *stopped])
            return batch

    async def set_attributes(
        self, tenant: str, store_id: str, file_id: str, attributes: Attributes
    ) -> MemberRecord:
        holdings = self._catalog.of(tenant)
        async with self._catalog.changing(holdings):
            member = replace(self.member(tenant, store_id, file_id), attributes=attributes)
            await self._catalog.commit(holdings, [member])
            return member

    async def detach(self, tenant: str, store_id: str, file_id: str) -> None:
        holdings = self._catalog.of(tenant)
        async with self._catalog.changing(holdings):
            await self._catalog.commit(holdings, (), [self.member(tenant, store_id, file_id)])

    def member(self, tenant: str, store_id: str, file_id: str) -> MemberRecord:
        if (member := self._catalog.store(tenant, store_id).members.get(file_id)) is None:
            raise not_found("vector store file", file_id)
        return member

    def batch(self, tenant: str, store_id: str, batch_id: str) -> BatchRecord:
        if (batch := self._catalog.store(tenant, store_id).batches.get(batch_id)) is None:
            raise not_found("file batch", batch_id)
        return batch

    async def _admit(
        self,
        holdings: Holdings,
        store: Store,
        files: Sequence[Attachment],
        batch: BatchRecord | None,
        forgotten: Sequence[BatchRecord],
    ) -> None:
        members = self._members(holdings, store, files, batch.id if batch else None)
        gone = {old.key: old for each in members for old in superseded_by(each, store)}
        active = replace(store.record, last_active_at=self._catalog.now())
        put: list[Record] = [active, *([batch] if batch else []), *members]
        await self._catalog.commit(holdings, put, [*gone.values(), *forgotten])

    def _members(
        self, holdings: Holdings, store: Store, files: Sequence[Attachment], batch_id: str | None
    ) -> list[MemberRecord]:
        distinct = {each.file_id: each for each in files}
        added = sum(file_id not in store.members for file_id in distinct)
        leaving = len({each.replaces for each in files if each.replaces})  # so a full store can be revised
        most = self._catalog.settings.config.per_tenant.store_files
        if added and holdings.member_count + added - leaving > most:
            raise over_quota("store_files", f"{most:,} files in its vector stores")
        if any(each.replaces in distinct for each in files):
            raise invalid("replaces", "A file cannot be attached and replaced in one call.")
        return [self._member(holdings, store, each, batch_id) for each in distinct.values()]

    def _member(
        self, holdings: Holdings, store: Store, given: Attachment, batch_id: str | None
    ) -> MemberRecord:
        catalog, attributes = self._catalog, given.attributes
        file = catalog.file(holdings.tenant, given.file_id)
        if given.chunking.name == "similarity" and catalog.settings.embedding is None:
            raise invalid("chunking_strategy", "This strategy needs an `embedder`, and `documents.vectors`.")
        if given.replaces is not None:
            old = self.member(holdings.tenant, store.record.id, given.replaces)
            attributes = old.attributes if attributes is None else attributes
        position = holdings.ids.new("", catalog.clock.wall())
        member = MemberRecord(
            store.record.id,
            file.id,
            position,
            catalog.now(),
            given.chunking,
            attributes or {},
            batch_id,
            given.replaces,
        )
        twin = holdings.contents[file.content].user_of(self._names.index(file.filename, given.chunking))
        if not isinstance(twin, MemberRecord):
            return member
        return replace(
            member,
            status="completed",
            index=twin.index,
            index_size=twin.index_size,
            chunks=twin.chunks,
            embedded_in=twin.embedded_in,
        )
