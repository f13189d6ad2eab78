"""The keys of the dashboard."""

from functools import partial
from typing import Annotated

from warmgate.core.config.section import Section
from warmgate.core.config.values import Switch, count_up_to


class DashboardConfig(Section, frozen=True, kw_only=True):
    enabled: Switch = True
    recent_requests: Annotated[int, partial(count_up_to, most=1000, allows_zero=True)] = 100
