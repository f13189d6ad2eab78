"""What the three writers share."""

from collections.abc import Collection
from functools import partial
from types import MappingProxyType
from typing import Any

import msgspec
from msgspec import Struct, structs

from warmgate.core.config.profiles import Effort
from warmgate.core.config.schema import Api
from warmgate.core.labels import name_matches
from warmgate.dialects.profiles import Profile
from warmgate.dialects.translation.blocks import Reasoning, Text
from warmgate.dialects.translation.requests import efforts
from warmgate.dialects.translation.requests.losses import HINT_FIELDS, Losses
from warmgate.dialects.translation.requests.model import FIELD_NAMES, Request, Thinking
from warmgate.dialects.translation.requests.steps import Conversation
from warmgate.dialects.translation.requests.toolbox import Toolbox
from warmgate.dialects.translation.terms import ReplyTerms

Json = dict[str, Any]

# Said for the user where an API or a chat template demands a turn that the caller did not send.
GO_ON = "Continue."
_NEUTRAL_SAMPLING = MappingProxyType(
    {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}
)
# No profile withholds or passes these: the gateway depends on them, or they reach objects of other tenants.
_FIXED = frozenset(
    {"model", "messages", "input", "system", "instructions", "stream", "store", "tools", "tool_choice"}
    | {"previous_response_id", "conversation", "prompt", "background", "container", "thread"}
)
_encode = msgspec.json.Encoder().encode


class Destination(Struct, frozen=True):
    api: Api
    issuer: str  # the upstream's name
    model: str
    profile: Profile
    is_checked: bool = False  # its answer is held to the format, so asking in words is enough


class Written(Struct, frozen=True):
    body: bytes
    headers: bytes
    dropped: tuple[str, ...]
    way: str  # in which a format is asked for
    _terms: ReplyTerms

    def terms(self, unique: str, created: int, issuer: str = "") -> ReplyTerms:
        """`issuer` names a replica that is sent the body in the destination's place."""
        return structs.replace(
            self._terms, unique=unique, created=created, issuer=issuer or self._terms.issuer
        )


class Draft:
    """One request on its way to one destination."""

    def __init__(self, request: Request, destination: Destination) -> None:
        self.request, self.destination = request, destination
        self.profile = profile = destination.profile.toward(destination.api)
        self.names = FIELD_NAMES[request.api]
        self.losses = losses = Losses(profile, destination.issuer)
        for name, where in request.needs.items():
            losses.refuse(name, where)
        for name in request.hints:
            losses.drop(name)
        if request.has_breakpoints and destination.api != "messages":
            losses.drop("cache_control")
        self.toolbox = Toolbox(request, destination.api, profile, losses, destination.is_checked)
        self.conversation = Conversation(request, destination.api, profile, losses, self.toolbox)
        if self.toolbox.prompt is not None:
            self.conversation.instructions.append(Text(self.toolbox.prompt))
        self.body: Json = {"model": destination.model}

    def returned(self, reasoning: Reasoning) -> Json:
        """The opaque fields of a block, if this destination issued them."""
        opaque, destination = reasoning.opaque, self.destination
        if opaque is None or not opaque.payload:
            return {}
        if opaque.api == destination.api and opaque.issuer in (destination.issuer, ""):
            return opaque.payload
        self.losses.drop("reasoning_history")
        return {}

    def thinking(self) -> Thinking:
        """What the caller asked for, unless it would stand in the way of a call."""
        thinking = self.request.thinking
        is_barred = self.toolbox.mode == "required" and not self.profile.thinks_when_forced
        if self.destination.api == "chat" and self.toolbox.tools and not self.profile.thinks_with_chat_tools:
            is_barred = True
        if is_barred:
            if thinking.on:
                self.losses.drop(self.names.thinking)
            return Thinking(on=False)
        return thinking

    def effort(self, thinking: Thinking, *, has_switch: bool = False) -> Effort | None:
        """The nearest level that the model has. With `has_switch`, another field turns thinking off."""
        known = self.profile.efforts
        if thinking.on is False and has_switch:
            return None
        if thinking.on is False and "efforts" in self.profile.open_keys:
            known = ()  # the nearest level would ask for thinking from a model that may have none
        wanted = "none" if thinking.on is False else efforts.effort_of(thinking)
        if wanted is None and thinking.on and not has_switch:
            if level := efforts.nearest("medium", known):
                return level
            wanted = "medium"
        if wanted is None:
            return None
        level = efforts.nearest(wanted, known)
        if level != wanted and self.request.thinking != Thinking():
            self.losses.drop(self.names.effort if wanted == thinking.effort else self.names.thinking)
        return level

    def max_tokens(self, least: int = 1) -> int | None:
        wanted = self.request.max_tokens
        if wanted is None:
            return None
        allowed = max(least, min(wanted, self.profile.max_output_tokens or wanted))
        if allowed != wanted:
            self.losses.drop(self.names.max_tokens)
        return allowed

    def add_sampling(self, in_api: Collection[str]) -> None:
        profile = self.profile
        for name, value in self.request.sampling.items():
            if name not in in_api or name not in profile.sampling:
                if value != _NEUTRAL_SAMPLING.get(name):
                    self.losses.drop(name)
            elif name == "temperature" and value > profile.max_temperature:
                self.losses.refuse(
                    name, problem=f"its highest is {profile.max_temperature:g}", key="max_temperature"
                )
            else:
                self.body[name] = value

    def add_stop(self, field: str, most: int | None) -> None:
        stop = self.request.stop
        if most is not None and len(stop) > most:
            key = "max_stops" if self.destination.api == "chat" else ""
            self.losses.refuse(self.names.stop, problem=f"it takes {most or 'no'} stop sequences", key=key)
        elif stop:
            self.body[field] = stop

    def verbosity(self) -> str | None:
        if self.profile.verbosity and self.destination.api != "messages":
            return self.request.verbosity
        if self.request.verbosity not in (None, "medium"):
            self.losses.drop(self.names.verbosity)
        return None

    def finish(self, headers: bytes = b"") -> Written:
        request, body = self.request, self.body
        if request.stream:
            body["stream"] = True
        self._add_extras()
        if self.profile.drop_fields:
            fixed = _FIXED | {"max_tokens"} if self.destination.api == "messages" else _FIXED
            for name in [name for name in body if name not in fixed and self.losses.is_withheld(name)]:
                del body[name]
                self.losses.drop(name)
        return Written(_encode(body), headers, self.losses.listed(), self.toolbox.way, self._terms())

    def _add_extras(self) -> None:
        for name, raw in self.request.extras.items():
            is_free = name not in self.body and name.casefold() not in _FIXED and "." not in name
            if is_free and any(map(partial(name_matches, name=name), self.profile.pass_fields)):
                self.body[name] = raw
            elif name in HINT_FIELDS:
                self.losses.drop(name)
            else:
                self.losses.refuse(name, key="pass_fields" if is_free else "")

    def _terms(self) -> ReplyTerms:
        request, destination = self.request, self.destination
        return ReplyTerms(
            caller_api=request.api,
            upstream_api=destination.api,
            issuer=destination.issuer,
            model=destination.model,
            unique="",
            created=0,
            tools=self.toolbox.names.callers,
            schema_tool=self.toolbox.schema_tool,
            include_usage=request.include_usage,
            shows_reasoning=request.shows_reasoning,
            stop_sequences=request.stop,
            echo=request.echo,
            lifts_think_tags=self.profile.lifts_think_tags,
            closing_event_optional=self.profile.closing_event_optional,
        )


def some(**members: Any) -> Json:
    """An object of the members that have a value."""
    return {name: value for name, value in members.items() if value is not None}


def text_in(payload: Json, name: str) -> str | None:
    value = payload.get(name)
    return value if isinstance(value, str) and value else None
