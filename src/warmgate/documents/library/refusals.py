"""The library's errors, in a caller's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

from warmgate.core.errors import ApiError
from warmgate.documents.library.ids import is_own_id
from warmgate.stores.documents.storage import StorageError


def invalid(param: str | None, message: str) -> ApiError:
    return ApiError(400, "invalid_request", message, param=param)


def not_found(kind: str, name: str) -> ApiError:
    message = f"There is no {kind} {name[:100]!r} on this gateway."
    if name.startswith(("file-", "file_", "vs_")) and not is_own_id(name):
        message += (
            " A provider's id works in a call to one of its models and, with one tenant, on its own routes."
        )
    return ApiError(404, "not_found", message)


def over_quota(key: str, limit: str) -> ApiError:
    message = f"A tenant may keep {limit} (`documents.per_tenant.{key}`). Delete some first."
    return ApiError(400, "quota_exceeded", message)


@contextmanager
def storage_failures() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise ApiError(503, "store_unavailable", f"The stored documents cannot be used: {error}.") from None
