"""The keys for the audit log, and for the daily totals of usage."""

from functools import partial
from typing import Annotated

from warmgate.core.config.section import Section
from warmgate.core.config.values import Location, Size, Switch, count_up_to
from warmgate.core.units import MB

MAX_FILES = 100_000
MAX_DAYS = 3660


class AuditConfig(Section, frozen=True, kw_only=True):
    log: Switch = False
    folder: Location | None = None
    prompts: Switch = False
    max_prompt: Size = 1 * MB
    rotate_at: Size = 64 * MB
    keep_files: Annotated[int, partial(count_up_to, most=MAX_FILES)] = 100
    usage: Switch = True
    usage_days: Annotated[int, partial(count_up_to, most=MAX_DAYS)] = 400
