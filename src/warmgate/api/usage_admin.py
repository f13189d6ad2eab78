"""`/admin/usage`."""

import asyncio
from collections.abc import Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from warmgate.api.admin_requests import read_fields
from warmgate.core.errors import ApiError
from warmgate.stores.usage import UsageError
from warmgate.telemetry.usage_ledger import UsageLedger
from warmgate.telemetry.usage_report import UsageQuery


def usage_route(ledger: UsageLedger, flush_records: Callable[[], None]) -> Route:
    async def usage(request: Request) -> Response:
        """Daily totals of requests, tokens, cost and savings."""
        query = await read_fields(request, UsageQuery)
        flush_records()
        try:
            report = await ledger.report(query)
        except ValueError as error:
            raise ApiError(400, "invalid_request", f"Cannot report on usage: {error}.") from None
        except UsageError as error:
            raise ApiError(503, "usage_unavailable", f"The totals of usage cannot be read: {error}") from None
        return Response(await asyncio.to_thread(msgspec.json.encode, report), media_type="application/json")

    return Route("/admin/usage", usage)
