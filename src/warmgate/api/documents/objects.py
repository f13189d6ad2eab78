"""Records in the shapes of OpenAI's objects, with our own fields after theirs."""

from typing import Any, get_args

from warmgate.documents.library.held import Store
from warmgate.stores.documents.records import BatchRecord, Chunking, FileRecord, MemberRecord, MemberStatus

Json = dict[str, Any]


def file_object(file: FileRecord) -> Json:
    return {
        "id": file.id,
        "object": "file",
        "bytes": file.size,
        "created_at": file.created_at,
        "expires_at": file.expires_at,
        "filename": file.filename,
        "purpose": file.purpose,
        "status": file.status,
        "status_details": file.failure.message if file.failure else " ".join(file.warnings) or None,
        "warnings": file.warnings,
    }


def store_object(store: Store, now: float) -> Json:
    record, counts = store.record, _counts(store, None)
    policy = None if record.idle_days is None else {"anchor": "last_active_at", "days": record.idle_days}
    status = "in_progress" if counts["in_progress"] else "completed"
    return {
        "id": record.id,
        "object": "vector_store",
        "created_at": record.created_at,
        "name": record.name,
        "description": record.description,
        "usage_bytes": store.usage,
        "file_counts": counts,
        "status": "expired" if store.is_expired(now) else status,
        "expires_after": policy,
        "expires_at": record.expires_at,
        "last_active_at": record.last_active_at,
        "metadata": record.metadata,
    }


def member_object(member: MemberRecord, file: FileRecord, space: str) -> Json:
    return {
        "id": member.file_id,
        "object": "vector_store.file",
        "created_at": member.created_at,
        "vector_store_id": member.store_id,
        "status": member.status,
        "last_error": member.failure,
        "usage_bytes": member.index_size,
        "attributes": member.attributes,
        "chunking_strategy": _strategy(member.chunking),
        "filename": file.filename,
        "warnings": file.warnings,
        "chunks": member.chunks,
        "vectors": _vectors(member, space),
    }


def batch_object(batch: BatchRecord, store: Store) -> Json:
    counts = _counts(store, batch.id)
    ended = "failed" if 0 < counts["total"] == counts["failed"] else "completed"
    return {
        "id": batch.id,
        "object": "vector_store.files_batch",
        "created_at": batch.created_at,
        "vector_store_id": batch.store_id,
        "status": "cancelled" if batch.cancelled else "in_progress" if counts["in_progress"] else ended,
        "file_counts": counts,
    }


def deleted_object(name: str, kind: str) -> Json:
    return {"id": name, "object": kind, "deleted": True}


def _counts(store: Store, batch_id: str | None) -> dict[str, int]:
    counts = {status: store.counts[batch_id, status] for status in get_args(MemberStatus)}
    return counts | {"total": sum(counts.values())}


def _vectors(member: MemberRecord, space: str) -> str:
    if not space or member.status in ("failed", "cancelled"):
        return "off"
    return "completed" if member.embedded_in == space else "in_progress"


def _strategy(chunking: Chunking) -> Json:
    sizes = {"max_chunk_size_tokens": chunking.size, "chunk_overlap_tokens": chunking.overlap}
    if chunking.name == "static":
        return {"type": "static", "static": sizes}
    return {"type": "other", "name": chunking.name, **sizes}
