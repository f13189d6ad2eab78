"""Failures that a user is told about."""

from collections.abc import Collection


class SetupError(Exception):
    """The gateway cannot start as configured. The message names the cause and the cure."""


class ApiError(Exception):
    """A refusal or failure that the caller receives in the error shape of the API it called."""

    def __init__(
        self, status: int, code: str, message: str, *, param: str | None = None, headers: bytes = b""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.param = param
        self.headers = headers


def unknown_tenant(tenants: Collection[str]) -> ApiError:
    return ApiError(400, "unknown_tenant", f"Name one of the tenants: {', '.join(sorted(tenants)[:50])}.")
