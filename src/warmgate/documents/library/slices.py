"""Long data, a slice at a time, with a turn of the loop between slices."""

import asyncio
from collections.abc import AsyncIterator

from warmgate.core.units import KB

_SLICE_BYTES = 128 * KB


async def slices_of(data: memoryview) -> AsyncIterator[memoryview]:
    for start in range(0, len(data), _SLICE_BYTES):
        if start:
            await asyncio.sleep(0)
        yield data[start : start + _SLICE_BYTES]
