"""The targets that may serve a call, in the order in which they are considered."""

from collections.abc import Callable
from enum import Enum

from msgspec import Raw, Struct
from msgspec.structs import replace

from warmgate.core.config.routing import ShadowConfig
from warmgate.dialects.profiles import Profile
from warmgate.routing.canary import Arm
from warmgate.routing.pool import Member, Pool
from warmgate.routing.upstream import Upstream, header_text


class Passage(Enum):
    """What happens to a request on its way to a target."""

    UNTOUCHED = "sent as it came"
    RETOUCHED = "kept in its API, less another issuer's reasoning or with cache breakpoints"
    TRANSLATED = "written anew in another API"
    LIFTED = "retouched, and the <think> tags of its Chat answer become reasoning"
    COUNTED = "sent to count its tokens, which are estimated if the upstream cannot"


class Target(Struct, frozen=True, eq=False):
    upstream: Upstream
    marks: bytes  # reply headers that name it
    name: str = ""  # of the model, as the upstream knows it
    model: Raw | None = None  # that name as a field; None where the caller's own is sent
    profile: Profile = Profile()
    passage: Passage = Passage.UNTOUCHED
    is_fallback: bool = False


def upstream_mark(upstream: Upstream) -> bytes:
    return b"x-warmgate-upstream: %b\r\n" % header_text(upstream.name)


class Stage(Struct, frozen=True, eq=False):
    pool: Pool
    targets: dict[Member, Target]
    is_on_trial: bool = False  # its targets are a canary's own

    def is_fallback(self) -> bool:
        return any(target.is_fallback for target in self.targets.values())


class Shadow:
    """A target that gets copies, and how it has done."""

    def __init__(self, config: ShadowConfig) -> None:
        self.config = config
        self.limit = config.concurrency  # or this process's part of it
        self.in_flight = self.skipped = 0
        self.calls = Arm()


class Plan(Struct, frozen=True, eq=False):
    only: Target | None = None  # set where there is nothing to decide
    member: Member | None = None  # which counts the calls to `only`
    stages: tuple[Stage, ...] = ()  # a canary's targets, the model's own, then each fallback's
    roomier: tuple[Stage, ...] = ()  # for a prompt that did not fit
    deadline: float = 0.0
    # The model's name, which keeps its prefixes from those of another behind a pattern. Empty where
    # prefixes would change no decision.
    owner: bytes = b""
    may_be_bound: bool = False  # a request may hold reasoning that some of its upstreams cannot read
    responses_ttl: float = 0.0  # for which a translated answer's id can be continued, if at all
    arm: Arm | None = None  # where a trial or a shadow counts this call
    shadow: tuple[Shadow, Target] | None = None
    has_peers: bool = False  # other processes have a say in its choices

    def narrowed(self, keeps: Callable[[Target], bool]) -> "Plan | None":
        """With only some of the targets, and no part in a trial. None if that leaves none."""
        if self.only is not None:
            return self if keeps(self.only) else None
        stages, roomier = (narrow(each, keeps) for each in (self.stages, self.roomier))
        if not stages:
            stages, roomier = roomier, ()
        return replace(self, stages=stages, roomier=roomier, arm=None, shadow=None) if stages else None


def narrow(stages: tuple[Stage, ...], keeps: Callable[[Target], bool]) -> tuple[Stage, ...]:
    kept = (
        replace(stage, targets={member: target for member, target in stage.targets.items() if keeps(target)})
        for stage in stages
    )
    return tuple(stage for stage in kept if stage.targets)
