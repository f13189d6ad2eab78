"""A file on its way into a store, where it may take the place of another."""

from typing import NamedTuple

from warmgate.documents.library.held import Store
from warmgate.stores.documents.records import Attributes, Chunking, MemberRecord


class Attachment(NamedTuple):
    file_id: str
    chunking: Chunking
    attributes: Attributes | None = None  # None takes over those of the file that it replaces
    replaces: str | None = None


def superseded_by(member: MemberRecord, store: Store) -> list[MemberRecord]:
    """What leaves a store as `member` becomes searchable: the file it replaces, and any that one was to."""
    gone: dict[str, MemberRecord] = {}
    old = store.members.get(member.replaces or "") if member.status == "completed" else None
    while old is not None and old.file_id != member.file_id and old.file_id not in gone:
        gone[old.file_id] = old
        old = None if old.status == "completed" else store.members.get(old.replaces or "")
    return list(gone.values())
